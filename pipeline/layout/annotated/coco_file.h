#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "stoker/pipeline/formats/annotations/annotated_images.h"

// COCO's JSON. All throw DataError for a file that is not such.

namespace stoker::detail {

/// Tells by its start.
bool is_coco_file(const std::string& path);

/// What it calls its first few images.
std::vector<std::string> first_coco_images(const std::string& path, const std::stop_token& stop);

/// The names of its categories, in the order of their ids.
std::vector<std::string> coco_class_names(const std::string& path, const std::stop_token& stop);

/// Each image has its `file_name` as its path. The classes are numbered in the order of their ids,
/// after any that are `known`, which keep their numbers.
AnnotatedImages read_coco_file(const std::string& path, std::vector<std::string> known,
                               const std::stop_token& stop);

}  // namespace stoker::detail
