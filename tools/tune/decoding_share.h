#pragma once

#include "stoker/pipeline/input.h"

namespace stoker::detail {

/// The part of the time for an image that goes on decoding, from 0 to 1. It applies the recipe to
/// the data's first images as they are stored, and again once they are decoded. 0 for raw pixels.
double decoding_share(const Input& input);

}  // namespace stoker::detail
