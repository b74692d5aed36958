#pragma once

#include <string_view>

#include "stoker/pipeline/core/schema.h"

// Telling by their names which fields of self-describing records are the image and the label.

namespace stoker::detail {

/// True for "label", "class_id" or "json.target".
bool has_label_name(std::string_view name);

/// True for a number that describes the record, such as "height", "image_id" or "num_boxes".
bool has_metadata_name(std::string_view name);

/// Of the fields with that role, one that is plainly called `word` keeps it, and the others lose
/// it.
void prefer_plain_name(Schema& fields, FieldRole role, std::string_view word);

}  // namespace stoker::detail
