#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "stoker/pipeline/formats/example.h"
#include "stoker/pipeline/formats/tfrecord.h"
#include "tests/support/files.h"

namespace stoker::testing {

/// The JPEGs in $STOKER_PHOTOGRAPHS, or else the corpus's photographs, or else the tests' pictures.
inline std::vector<std::string> photographs() {
  const char* chosen = std::getenv("STOKER_PHOTOGRAPHS");
  std::filesystem::path folder = chosen != nullptr ? chosen : corpus() / "images/exif";
  if (!std::filesystem::exists(folder)) folder = test_data("images");
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".jpg") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  for (std::string& file : files) file = read_file(file);
  return files;
}

/// Two TFRecord files with `count` of them together, in 3 classes.
inline void write_photographs(const std::filesystem::path& folder, const std::string& split,
                              std::size_t count) {
  const std::vector<std::string> pictures = photographs();
  std::array<std::string, 2> shards;
  for (std::size_t i = 0; i < count; ++i) {
    shards.at(i % 2) +=
        detail::as_tfrecord(ExampleBuilder()
                                .add_bytes("image/encoded", pictures.at(i % pictures.size()))
                                .add_int64("image/class/label", static_cast<std::int64_t>(i % 3))
                                .serialize());
  }
  write_file(folder / (split + "-00000-of-00002"), shards[0]);
  write_file(folder / (split + "-00001-of-00002"), shards[1]);
}

}  // namespace stoker::testing
