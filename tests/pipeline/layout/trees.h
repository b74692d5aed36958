#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/image/labelled.h"
#include "stoker/tools/inspect/inspect.h"
#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Folders of files, which the tests then name as a user would.
class TreeTest : public ::testing::Test {
 protected:
  using Data = std::shared_ptr<const Catalog>;

  /// Puts `count` files that begin as JPEGs do in each of the folders, which lie under `parent`.
  void images(const std::string& parent, const Strings& folders, int count = 1) const {
    const std::string jpeg_start = "\xFF\xD8\xFF\xE0";
    for (const std::string& folder : folders) {
      const std::filesystem::path place = std::filesystem::path(dir / parent) / folder;
      for (int i = 0; i < count; ++i) write_file(place / (std::to_string(i) + ".jpg"), jpeg_start);
    }
  }

  /// A TFRecord file with an image for each label.
  void shard(const std::string& name, const std::vector<std::int64_t>& labels = {0}) const {
    Strings payloads;
    for (const std::int64_t label : labels) payloads.push_back(raw_example(label));
    write_file(dir / name, tfrecords(payloads));
  }

  InputOptions options(const std::string& pattern, Strings flags = {}) const {
    flags.insert(flags.begin(), "--data=" + (dir / pattern));
    return parse_input_options(flags);
  }

  Data find(const std::string& pattern, const Strings& flags = {}) const {
    return find_data(options(pattern, flags));
  }

  Strings classes(const std::string& pattern, const Strings& flags = {}) const {
    return find(pattern, flags)->info().class_names;
  }

  /// Relative to `dir`.
  Strings files(const std::string& pattern, const Strings& flags = {}) const {
    Strings paths;
    const Data data = find(pattern, flags);
    for (const DataFile& file : data->files())
      paths.push_back(file.path.substr(dir.path().size() + 1));
    return paths;
  }

  /// Each record's class, in the stored order.
  static Strings names_of_records(Dataset records) {
    const Data data = records.catalog();
    Strings names;
    for (const Record& record : std::move(records).records().start())
      names.push_back(
          data->info().class_names.at(image::labelled_image(record, data->info()).label));
    return names;
  }
  static Strings names_of_records(const Data& data) {
    return names_of_records(Dataset(data, {.interleave = 1}));
  }

  template <class Failure = ConfigError>
  std::string refusal(const std::string& pattern, const Strings& flags = {}) const {
    return message_of<Failure>([&] { find(pattern, flags); });
  }

  TempDir dir;
};

}  // namespace stoker::testing
