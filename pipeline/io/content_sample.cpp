#include "stoker/pipeline/io/content_sample.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <optional>
#include <string>

#include "stoker/pipeline/io/crc.h"
#include "stoker/pipeline/io/file_system.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/runtime/random.h"

namespace stoker::detail {
namespace {

// Saved states depend on these four.
constexpr std::size_t most_sampled_files = 4096;
constexpr std::size_t sampled_bytes = std::size_t{256} << 10U;
constexpr std::size_t shortest_piece = std::size_t{4} << 10U;
constexpr std::size_t most_pieces = 16;

// A cold disk or a network's file system takes milliseconds for each read.
constexpr std::size_t files_for_each_thread = 64;
constexpr std::size_t most_sampling_threads = 16;

struct FileSample {
  std::uint32_t head = 0;
  std::uint32_t pieces = 0;
};

FileSample sample_of(const File& file, std::size_t share) {
  const std::size_t count = std::clamp<std::size_t>(share / shortest_piece, 3, most_pieces);
  const std::size_t length = std::max(share / count, shortest_piece);
  const bool whole = file.size() <= count * length;
  std::vector<std::byte> bytes(whole ? file.size() : count * length);
  if (whole) file.read(0, bytes);
  for (std::size_t i = 0; !whole && i < count; ++i) {
    const std::uint64_t last = file.size() - length;
    file.read(i + 1 == count ? last : last / (count - 1) * i,
              std::span(bytes).subspan(i * length, length));
  }
  return {crc32c(std::span(bytes).first(std::min(bytes.size(), RemoteFile::head_size))),
          crc32c(bytes)};
}

FileSample sample_of(const RemoteFile& remote) {
  const std::optional<std::string> head = remote.kept_head();
  if (!head) throw Error("the start of the file has not been fetched");
  return {crc32c(std::as_bytes(std::span(*head)))};
}

}  // namespace

std::vector<std::uint64_t> sample_content(std::span<const DataFile> files) {
  return sample_content(files, [&](std::size_t index) { return File(files[index]); });
}

std::vector<std::uint64_t> sample_content(std::span<const DataFile> files,
                                          const std::function<File(std::size_t)>& open) {
  std::vector<FileSample> samples(std::min(files.size(), most_sampled_files));
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < samples.size(); i = next++) {
      const std::size_t index = i * files.size() / samples.size();
      if (!files[index].remote) {
        samples[i] = sample_of(open(index), sampled_bytes / samples.size());
      } else if (index == 0 || !is_command(files[index].path)) {
        samples[i] = sample_of(*files[index].remote);
      }
    }
  };
  try {
    std::vector<std::future<void>> others(
        std::min(samples.size() / files_for_each_thread, most_sampling_threads));
    for (std::future<void>& other : others) other = std::async(std::launch::async, work);
    work();
    for (std::future<void>& other : others) other.get();
  } catch (const Error&) {
    return {};  // The pipeline reports it in its turn.
  }
  std::uint64_t heads = 0;
  std::uint64_t pieces = 0;
  for (const FileSample& sample : samples) {
    heads = Random{heads, sample.head}.next();
    pieces = Random{pieces, sample.pieces}.next();
  }
  if (std::ranges::any_of(files, [](const DataFile& file) { return file.remote != nullptr; })) {
    return {heads};
  }
  return {heads, pieces};
}

}  // namespace stoker::detail
