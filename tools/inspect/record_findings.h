#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/encoding.h"
#include "stoker/pipeline/image/preprocessor.h"
#include "stoker/tools/inspect/target_findings.h"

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
  std::optional<TargetFindings> targets;
  std::string place_of_cut_box;
};

/// What a record must have to be sound.
struct Requirements {
  bool label = false;
  bool image = false;
};

/// What the data's format and its first records lead one to expect of all its records.
Requirements requirements_of(const DataInfo& data);

/// False for a record with no label, or with the -1 that stands for none.
bool has_label(const Record& record, const DataInfo& data);

/// Decodes its images too. Throws DataError for a bad record, which is any that training on the
/// `required` fields would refuse.
Findings examine(const Record& record, const DataInfo& data, Requirements required,
                 const image::Decoding& decoding);

}  // namespace stoker::detail
