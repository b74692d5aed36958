#pragma once

#include <cmath>
#include <string_view>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::detail {

/// Throws ConfigError unless the setting is finite and `in_range`, which `range` puts into words.
inline void require(std::string_view name, double value, bool in_range, std::string_view range) {
  if (!in_range || !std::isfinite(value)) {
    throw ConfigError(fmt::format("{} is {}, but must be {}.", name, value, range));
  }
}

inline void require_positive(std::string_view name, double value) {
  require(name, value, value > 0, "above 0");
}

inline void require_not_negative(std::string_view name, double value) {
  require(name, value, value >= 0, "0 or more");
}

inline void require_fraction(std::string_view name, double value) {
  require(name, value, value >= 0 && value < 1, "at least 0 and below 1");
}

}  // namespace stoker::detail
