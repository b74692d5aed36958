#pragma once

#include "stoker/pipeline/input/presets.h"

namespace stoker::lc0::detail {

extern const stoker::detail::FormatPreset preset;

}  // namespace stoker::lc0::detail
