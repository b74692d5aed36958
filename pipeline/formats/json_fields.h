#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/encoding.h"
#include "stoker/pipeline/formats/tables/cell_value.h"

// Values inside a JSON document: a file of a tar's sample, or a line. A path has dots between its
// keys, as in "meta.label". Where it meets an array, it goes on in each of the elements.

namespace stoker::detail {

/// Parses one document after another.
class JsonDocument {
 public:
  JsonDocument();
  JsonDocument(JsonDocument&& other) noexcept;
  JsonDocument& operator=(JsonDocument&& other) noexcept;
  ~JsonDocument();

  /// Throws DataError for text that is no JSON.
  void parse(std::string_view text);
  bool is_object() const;

  /// Adds the values that are no objects to `fields`, named by `prefix` and their paths. A field of
  /// whole numbers that is there already becomes one of floats if it meets one.
  void add_fields(const std::string& prefix, Schema& fields) const;

 private:
  friend class JsonValue;
  struct Parsed;

  std::unique_ptr<Parsed> parsed_;
};

/// Reads one path in one document after another.
class JsonValue {
 public:
  /// The result is valid until the next call, or the document's next `parse`. Throws DataError for
  /// values of another kind than `wanted`.
  Value read(const JsonDocument& document, std::string_view path, const Field& wanted);

 private:
  struct Collector;

  std::vector<std::vector<std::uint32_t>> levels_;
  std::vector<std::uint32_t> lengths_;
  std::vector<std::uint8_t> nulls_;
  std::vector<std::int64_t> integers_;
  std::vector<double> floats_;
  std::vector<std::string_view> strings_;
  std::deque<std::string> printed_;
  CellValue value_;
};

/// The document with `number` at a path that it has.
std::string with_json_number(std::string_view text, std::string_view path, std::int64_t number);

}  // namespace stoker::detail
