#pragma once

#include <cstdint>
#include <string_view>

// The numbers of the fields in TensorBoard's protobuf messages that are both written and read.

namespace stoker::detail::events {

using Field = std::uint64_t;

struct Event {
  static constexpr Field wall_time = 1, step = 2, file_version = 3, graph = 4, summary = 5,
                         session_log = 7;
};
struct SessionLog {
  static constexpr Field status = 1;
  static constexpr std::uint64_t start = 1;
};
struct Summary {
  static constexpr Field value = 1;
};
struct Value {
  static constexpr Field tag = 1, simple_value = 2, image = 4, histogram = 5, audio = 6, tensor = 8,
                         metadata = 9;
};
struct Image {
  static constexpr Field height = 1, width = 2, colorspace = 3, encoded = 4;
};
struct Metadata {
  static constexpr Field plugin_data = 1;
};
struct PluginData {
  static constexpr Field name = 1, content = 2;
};
struct Tensor {
  static constexpr Field dtype = 1, shape = 2, content = 4, floats = 5, doubles = 6, ints = 7,
                         strings = 8, int64s = 10, bools = 11, halves = 13;
  static constexpr std::uint64_t float32 = 1, float64 = 2, int32 = 3, uint8 = 4, string = 7,
                                 int64 = 9, boolean = 10, bfloat16 = 14, float16 = 19;
};
struct Hparams {
  static constexpr Field session_start = 3;
};
struct SessionStart {
  static constexpr Field hparams = 1, start_time = 5;
};
struct MapEntry {
  static constexpr Field key = 1, value = 2;
};
/// google.protobuf.Value
struct Setting {
  static constexpr Field number = 2, text = 3, boolean = 4;
};

/// The files that Stoker writes have this in their names.
inline constexpr std::string_view own_mark = ".stoker.";

}  // namespace stoker::detail::events
