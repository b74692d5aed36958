#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {

using Int64s = std::vector<std::int64_t>;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Writes a file of `count` TFRecords, each of which `make` gives for its number.
template <class Make>
std::string write_examples(const std::string& path, std::int64_t count, Make make) {
  Strings payloads(count);
  for (std::int64_t i = 0; i < count; ++i) payloads[i] = make(i).serialize();
  write_file(path, tfrecords(payloads));
  return path;
}

/// A Netpbm file of one shade of grey.
inline std::string grey_picture(int shade, int side = 8) {
  const std::string size = std::to_string(side);
  return "P5 " + size + " " + size + " 255\n" +
         std::string(static_cast<std::size_t>(side) * side, static_cast<char>(shade));
}

/// A field of int64, over all the batches.
inline Int64s column_of(const std::vector<Batch>& batches, const std::string& field = "label") {
  Int64s all;
  for (const Batch& batch : batches) {
    for (const std::int64_t value : batch[field].as<std::int64_t>()) all.push_back(value);
  }
  return all;
}

inline std::vector<Batch> batches_for(const Strings& flags, const std::string& state = "") {
  Stream<Batch> stream = start_flags(flags, state);
  return drain(stream);
}

template <class Action>
std::string refusal_of(Action action) {
  return message_of<ConfigError>(action);
}

}  // namespace stoker::testing
