#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/encoding.h"
#include "stoker/pipeline/image/preprocessor.h"

namespace stoker::detail {

/// What `inspect` learns of one record.
struct Findings {
  std::size_t size_bytes() const noexcept {
    return sizeof(*this) + fields.size() * sizeof(FieldContent);
  }

  std::size_t payload_bytes = 0;
  std::vector<FieldContent> fields;
  std::vector<image::ImageFacts> images;
  std::optional<std::int64_t> label;
};

/// Decodes its images too. Throws DataError for a bad record, which where the data is `labelled`
/// images is any that training would refuse.
Findings examine(const Record& record, const DataInfo& data, bool labelled,
                 const image::Decoding& decoding);

}  // namespace stoker::detail
