#pragma once

#include <cstddef>
#include <functional>

#include "stoker/pipeline/tuning.h"

namespace stoker::detail {

/// The search behind `tune`. `measure` gives the rate for a trial's settings.
TuningTrial smallest_fast_settings(const TuningTrial& baseline, std::size_t cores,
                                   const std::function<double(const TuningTrial&)>& measure);

}  // namespace stoker::detail
