#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "stoker/pipeline/core/record.h"
#include "stoker/pipeline/formats/example.h"

// How the files of a WebDataset sample become features.

namespace stoker::detail {

/// Whether each of the first samples that has an image has just one, so that it is "the image"
/// whatever its ending.
bool has_single_images(const DataInfo& data);

/// The sample's image, if `name` is an image's ending and the sample has just one.
std::optional<Feature> image_in_place_of(std::string_view name, const Example& sample);

/// The specification of features that takes every file that one of the first samples has, as bytes,
/// and then the key. Single images count as one file, under the first one's ending.
std::string all_members_as_bytes(const DataInfo& data);

}  // namespace stoker::detail
