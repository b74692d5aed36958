#pragma once

#include <cstddef>

#include "stoker/pipeline/core/array.h"

namespace stoker::image::detail {

/// own = own * weight + other * (1 - weight), for `count` values that do not overlap. It computes
/// in float32, and rounds to the nearest `dtype`: uint8, float32, float16 or bfloat16.
void average(DType dtype, std::byte* own, const std::byte* other, std::size_t count, float weight);

}  // namespace stoker::image::detail
