#pragma once

#include <memory>
#include <string>

#include "stoker/pipeline/dataset/operation.h"
#include "stoker/pipeline/image/recipe.h"

namespace stoker::image {

/// Applies a recipe to the field of that name, which holds an image file's bytes, or uint8 pixels
/// in HWC order as `none()` gives them. `channels` is 1 or 3.
std::shared_ptr<const stoker::Operation> preprocess(Recipe recipe, std::string field = "image",
                                                    int channels = 3);

}  // namespace stoker::image
