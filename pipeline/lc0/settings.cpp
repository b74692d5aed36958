#include "stoker/pipeline/lc0/settings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/runtime/error.h"

namespace stoker::lc0::detail {
namespace {

bool focuses(const DataOptions& options) {
  return options.diff_focus_min < 1 || options.diff_focus_slope < 0;
}

}  // namespace

void check_focus(const DataOptions& options) {
  const std::array values{std::pair{"diff_focus_min", options.diff_focus_min},
                          std::pair{"diff_focus_slope", options.diff_focus_slope},
                          std::pair{"diff_focus_q_weight", options.diff_focus_q_weight},
                          std::pair{"diff_focus_pol_scale", options.diff_focus_pol_scale}};
  for (const auto& [name, value] : values) {
    if (!std::isfinite(value)) throw ConfigError(fmt::format("{} cannot be {}", name, value));
  }
  if (options.diff_focus_q_weight < 0 || options.diff_focus_pol_scale < 0 ||
      options.diff_focus_q_weight + options.diff_focus_pol_scale == 0) {
    throw ConfigError(
        "diff_focus_q_weight and diff_focus_pol_scale cannot be negative, and cannot both be 0");
  }
}

Selection selection_of(const Choice& options) {
  const std::vector<std::string> names{"mtime", "number", "name"};
  const auto found = std::ranges::find(names, options.lc0.sort_type);
  if (found == names.end()) {
    stoker::detail::throw_unknown_name("sort_type", options.lc0.sort_type, names);
  }
  return {options.lc0.num_chunks, static_cast<Newest>(found - names.begin()),
          options.validation_split, options.is_training};
}

bool samples(const DataOptions& options) {
  return options.down_sample.value_or(1) > 1 || focuses(options);
}

std::string sampling_fingerprint(const DataOptions& options) {
  std::string text = fmt::format(":1-in-{}", options.down_sample.value_or(1));
  if (focuses(options)) {
    text += fmt::format(":focus-{}-{}-{}-{}", options.diff_focus_min, options.diff_focus_slope,
                        options.diff_focus_q_weight, options.diff_focus_pol_scale);
  }
  if (options.input_format) text += fmt::format(":format-{}", *options.input_format);
  return text;
}

}  // namespace stoker::lc0::detail
