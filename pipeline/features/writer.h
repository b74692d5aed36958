#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "stoker/pipeline/features/moved_features.h"
#include "stoker/pipeline/features/values.h"
#include "stoker/pipeline/image/preprocessor.h"
#include "stoker/pipeline/transform.h"

namespace stoker::detail {

/// The fields that a batch has for these features.
Schema fields_of(std::span<const FeatureSpec> features, const image::Recipe& recipe,
                 const DataInfo& data);

/// Writes the features of one record after another into those fields.
class FeatureWriter {
 public:
  /// The recipe and the data must outlive it.
  FeatureWriter(std::vector<FeatureSpec> features, const image::Recipe& recipe,
                const DataInfo& data);

  void write(const Record& record, Row& row, Context& context);

 private:
  static void write_numbers(const FeatureSpec& feature, const Value& value, Row& row,
                            std::size_t field);
  void write_strings(const FeatureSpec& feature, const Value& value, Row& row, std::size_t field);
  void write_image(const Value& value, Row& row, std::size_t field, Context& context);

  FeatureValues values_;
  const image::Recipe* recipe_;
  std::optional<image::Preprocessor> preprocessor_;
  std::optional<MovedFeatures> moved_;
  Shape shape_;
};

}  // namespace stoker::detail
