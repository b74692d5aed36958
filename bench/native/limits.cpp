// The limit for a loader that leaves most of a workload's work to one library: that library alone,
// on every core, with its input in memory.
//
//     stoker_limits jpeg|deflate SECONDS PATTERN
//     stoker_limits lc0 SECONDS PATTERN DOWN_SAMPLE

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <ctime>
#include <fstream>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <fmt/format.h>
#include <libdeflate.h>

#include "bench/native/jpeg_reader.h"
#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/formats/example.h"
#include "stoker/pipeline/image/detail/boxes.h"
#include "stoker/pipeline/io/byte_reader.h"
#include "stoker/pipeline/lc0/format.h"
#include "stoker/pipeline/lc0/stored_record.h"
#include "stoker/runtime/machine.h"

namespace stoker::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Does the piece of work with the given number, and returns how many samples that was.
using Worker = std::function<double(std::uint64_t)>;

void report(Seconds duration, const std::function<Worker()>& make_worker) {
  std::atomic<std::uint64_t> next = 0;
  std::atomic<double> samples = 0;
  std::atomic<double> rate = 0;
  const std::clock_t cpu = std::clock();
  {
    std::vector<std::jthread> threads(usable_cores());
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        const Worker work = make_worker();
        const Clock::time_point start = Clock::now();
        double done = 0;
        while (Clock::now() - start < duration) done += work(next++);
        rate += done / Seconds(Clock::now() - start).count();
        samples += done;
      });
    }
  }
  const double cpu_seconds = static_cast<double>(std::clock() - cpu) / CLOCKS_PER_SEC;
  fmt::print("{{\"samples_per_second\": {}, \"samples_per_cpu_second\": {}}}\n", rate.load(),
             samples / cpu_seconds);
}

void decode_crops(Seconds duration, const std::string& pattern) {
  std::vector<std::string> files;
  for (const Record& record : read(pattern).records().start()) {
    files.emplace_back(Example(record.bytes.text()).at("image/encoded").as_bytes());
  }
  report(duration, [&files] {
    return [&files, jpeg = std::make_shared<JpegReader>()](std::uint64_t number) {
      jpeg->open(files[number % files.size()]);
      Random random{number};
      const auto box =
          image::detail::random_resized_box({jpeg->height(), jpeg->width()}, {}, random);
      jpeg->read(box.top, box.left, box.size.height, box.size.width);
      return 1;
    };
  });
}

struct Gzipped {
  std::string bytes;
  std::uint64_t records = 0;
  std::size_t inflated_size = 0;
};

Gzipped load_chunk(const DataFile& chunk) {
  Gzipped file{.bytes = detail::File(chunk).head(chunk.size)};
  const std::string head = detail::decompressed_head(chunk, 4);
  if (head.size() < 4) throw DataError({.file = chunk.path}, "the chunk is empty");
  std::memcpy(&file.inflated_size, &file.bytes[file.bytes.size() - 4], 4);
  file.records = file.inflated_size /
                 lc0::detail::record_size_at(reinterpret_cast<const std::byte*>(head.data()));
  return file;
}

Gzipped load(const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  Gzipped file{.bytes = {std::istreambuf_iterator<char>(stream), {}}};
  constexpr std::size_t framing = 16;
  for (const Record& record : read(path).records().start()) {
    ++file.records;
    file.inflated_size += record.bytes.size() + framing;
  }
  return file;
}

void inflate_files(Seconds duration, const std::string& pattern, double records_for_a_sample) {
  std::vector<Gzipped> files;
  const auto data = open_data(std::span(&pattern, 1));
  for (const DataFile& file : data->files()) {
    files.push_back(stoker::lc0::is_chunks(data->info()) ? load_chunk(file) : load(file.path));
  }
  report(duration, [&] {
    const std::shared_ptr<libdeflate_decompressor> inflater(libdeflate_alloc_decompressor(),
                                                            libdeflate_free_decompressor);
    return [&, inflater, out = std::string()](std::uint64_t number) mutable {
      const Gzipped& file = files[number % files.size()];
      out.resize(std::max(out.size(), file.inflated_size));
      if (libdeflate_gzip_decompress(inflater.get(), file.bytes.data(), file.bytes.size(),
                                     out.data(), file.inflated_size,
                                     nullptr) != LIBDEFLATE_SUCCESS) {
        fmt::print(stderr, "Each file must be one gzip member.\n");
        std::quick_exit(1);
      }
      return static_cast<double>(file.records) / records_for_a_sample;
    };
  });
}

}  // namespace
}  // namespace stoker::bench

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  const bool chunks = args.size() == 4 && args[0] == "lc0";
  if (!chunks && (args.size() != 3 || (args[0] != "jpeg" && args[0] != "deflate"))) {
    std::fputs("usage: stoker_limits jpeg|deflate|lc0 SECONDS PATTERN [DOWN_SAMPLE]\n", stderr);
    return 2;
  }
  const stoker::bench::Seconds duration(std::stod(args[1]));
  if (args[0] == "jpeg") {
    stoker::bench::decode_crops(duration, args[2]);
  } else {
    stoker::bench::inflate_files(duration, args[2], chunks ? std::stod(args[3]) : 1);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());  // NOLINT(modernize-use-std-print)
  return 1;
}
