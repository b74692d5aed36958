#include "stoker/pipeline/lc0/chunk_list.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/io/tar.h"
#include "stoker/runtime/random.h"
#include "stoker/runtime/state/state.h"

namespace stoker::lc0::detail {
namespace {

using stoker::detail::File;
using stoker::detail::tar_block;

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Networks, games and unfinished downloads lie beside chunks, and so do the marks that Windows
// leaves on what it has downloaded.
bool is_no_chunk(const DataFile& file) {
  constexpr std::array<std::string_view, 8> endings{
      ".pb.gz", ".pb", ".pgn", ".part", ".tmp", ".partial", ".crdownload", "Zone.Identifier"};
  const std::string_view name = base_name(file.path);
  return name.starts_with('.') || stoker::detail::is_side_file(file) ||
         stoker::detail::has_image_name(file) ||
         std::ranges::any_of(endings, [&](std::string_view end) { return name.ends_with(end); });
}

// To open each of a million chunks would take long, and few have an archive's name or size.
bool is_archive(const DataFile& file) {
  if (file.size < tar_block) return false;
  if (file.size % tar_block != 0 && stoker::detail::lower_case_extension(file.path) != ".tar") {
    return false;
  }
  try {
    return stoker::detail::is_tar(File(file).head(tar_block));
  } catch (const DataError&) {
    return false;  // Its reader says what is wrong.
  }
}

void add_members(const DataFile& archive, std::vector<ChunkFile>& chunks) {
  BufferPool pool;
  stoker::detail::ByteReader in(File(archive), stoker::detail::Compression::none, pool);
  stoker::detail::TarReader tar(in);
  std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> contents;
  try {
    while (const auto member = tar.next()) {
      std::pair content(member->offset, member->size);
      if (!member->linked.empty()) {
        if (!contents.contains(member->linked)) {
          throw DataError("'" + member->name + "' is a link to a file that the archive lacks");
        }
        content = contents[member->linked];
      }
      contents[member->name] = content;
      DataFile file{archive.path + "/" + member->name, content.second, member->modified};
      if (!is_no_chunk(file))
        chunks.push_back({std::move(file), archive.path.size(), content.first});
    }
  } catch (const DataError& error) {
    const Location place{.file = archive.path, .offset = tar.offset()};
    chunks.push_back(
        {.file = {archive.path, archive.size - std::min(tar.offset(), archive.size)},
         .damage = std::make_shared<DataError>(place, error.what()),
         .is_cut_short = dynamic_cast<const stoker::detail::CutShort*>(&error) != nullptr});
  }
}

// The longest run of digits.
std::uint64_t number_in(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  std::string_view longest;
  for (std::size_t begin = 0; (begin = name.find_first_of(digits)) != std::string_view::npos;) {
    name.remove_prefix(begin);
    const std::string_view run = name.substr(0, name.find_first_not_of(digits));
    if (run.size() > longest.size()) longest = run;
    name.remove_prefix(run.size());
  }
  std::uint64_t number = longest.empty() ? 0 : UINT64_MAX;
  std::from_chars(std::to_address(longest.begin()), std::to_address(longest.end()), number);
  return number;
}

// Chunks of one age are told apart by their numbers, and then by their paths.
void sort_newest_first(std::span<const ChunkFile> chunks, Newest newest,
                       std::vector<std::size_t>& indices) {
  std::vector<std::pair<std::int64_t, std::uint64_t>> ages(chunks.size());
  for (const std::size_t i : indices) {
    if (newest == Newest::mtime) ages[i].first = chunks[i].file.modified;
    if (newest != Newest::name) ages[i].second = number_in(base_name(chunks[i].file.path));
  }
  std::ranges::sort(indices, [&](std::size_t a, std::size_t b) {
    return std::tie(ages[a], chunks[a].file.path, a) > std::tie(ages[b], chunks[b].file.path, b);
  });
}

// By its name alone, so that it stays on its side when it is moved, unpacked or recompressed.
bool is_held_out(const ChunkFile& chunk, double share) {
  std::string_view name = base_name(chunk.file.path);
  for (const std::string_view ending : {".gz", ".zst"}) {
    if (name.ends_with(ending)) name.remove_suffix(ending.size());
  }
  return Random{stoker::detail::stable_hash(name)}.chance(share);
}

}  // namespace

File ChunkFile::open() const {
  if (archive_length == 0) return File(file);
  return {file.path.substr(0, archive_length), start, file.size};
}

std::vector<ChunkFile> list_chunks(std::vector<DataFile> files) {
  // A file that is named by itself is meant, whatever its name.
  if (files.size() > 1) std::erase_if(files, is_no_chunk);
  std::vector<ChunkFile> chunks;
  chunks.reserve(files.size());
  for (DataFile& file : files) {
    if (is_archive(file)) {
      add_members(file, chunks);
    } else {
      chunks.push_back({std::move(file)});
    }
  }
  return chunks;
}

std::vector<std::size_t> choose_chunks(std::span<const ChunkFile> chunks,
                                       const Selection& selection,
                                       const std::function<bool(std::size_t)>& admits) {
  std::vector<std::size_t> candidates;
  std::vector<std::size_t> damaged;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (!chunks[i].damage) {
      candidates.push_back(i);
    } else if (!admits || admits(i)) {
      damaged.push_back(i);
    }
  }
  const std::size_t wanted = selection.num_chunks == 0 ? chunks.size() : selection.num_chunks;
  if (candidates.size() > wanted) sort_newest_first(chunks, selection.newest, candidates);

  std::vector<std::size_t> training;
  std::vector<std::size_t> held_out;
  for (const std::size_t i : candidates) {
    if (training.size() + held_out.size() == wanted) break;
    if (admits && !admits(i)) continue;
    (is_held_out(chunks[i], selection.held_out_share) ? held_out : training).push_back(i);
  }
  if (training.empty()) std::swap(training, held_out);
  const bool trains = selection.is_training || selection.held_out_share == 0;
  std::vector<std::size_t> chosen = std::move(trains ? training : held_out);
  if (trains || !chosen.empty()) chosen.insert(chosen.end(), damaged.begin(), damaged.end());
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace stoker::lc0::detail
