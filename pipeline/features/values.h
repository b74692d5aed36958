#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/encoding.h"
#include "stoker/pipeline/features/specification.h"

namespace stoker::detail {

/// Reads the features of one record after another, gives those that are missing their defaults,
/// and checks their shapes. Each `Value::shape` is then set, with no axis left to vary. For a
/// ragged list the second is that of its longest step. An image is left as it was read.
class FeatureValues {
 public:
  /// The data must outlive it.
  FeatureValues(std::vector<FeatureSpec> features, const DataInfo& data);
  FeatureValues(const FeatureValues&) = delete;
  FeatureValues& operator=(const FeatureValues&) = delete;

  std::span<const FeatureSpec> features() const noexcept { return features_; }

  /// One for each feature, valid until the next call. Throws DataError.
  std::span<const Value> read(const Record& record);

 private:
  struct Memory {
    std::vector<std::string_view> default_strings;
    Shape shape;
    std::int64_t only_step = 0;
    std::vector<std::byte> numbers;
    std::vector<std::string_view> strings;
  };

  static void fill_nulls(const FeatureSpec& feature, Value& value, Memory& memory);
  static void resolve_shape(const FeatureSpec& feature, Value& value, Memory& memory);

  std::vector<FeatureSpec> features_;
  Schema wanted_;
  std::unique_ptr<FieldReader> reader_;
  std::vector<Value> values_;
  std::vector<Memory> memory_;
};

}  // namespace stoker::detail
