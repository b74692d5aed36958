#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/transform.h"

namespace stoker::detail {

/// A transform that can tell a sample's length without making the sample.
class Measurable : public Transform {
 public:
  /// The first axis that varies in the field of that number. It may throw DataError.
  virtual std::int64_t length(const Record& record, const DataInfo& data,
                              std::size_t field) const = 0;
};

/// See `BucketOptions::field`. Throws ConfigError if the transform has no such length.
std::function<std::int64_t(const Record&)> length_of(
    const std::shared_ptr<const Transform>& transform, const std::shared_ptr<const Catalog>& data,
    const std::string& field);

}  // namespace stoker::detail
