#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/encoding.h"

// Values inside a JSON file of a sample. A path has dots between its keys, as in "meta.label".

namespace stoker::detail {

/// The values that are no objects, named `prefix.path`. Empty for text that is no JSON object.
Schema json_fields(std::string_view text, const std::string& prefix);

/// Reads one path in one document after another.
class JsonValue {
 public:
  /// An array gives its elements, in row-major order. The result is valid until the next call.
  /// Throws DataError for text that is no JSON, and for values of another kind than `wanted`.
  Value read(std::string_view text, std::string_view path, const Field& wanted);

 private:
  std::vector<std::int64_t> integers_;
  std::vector<double> floats_;
  std::vector<std::string> texts_;
  std::vector<std::string_view> strings_;
};

/// The document with `number` at a path that it has.
std::string with_json_number(std::string_view text, std::string_view path, std::int64_t number);

}  // namespace stoker::detail
