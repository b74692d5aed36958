#include "stoker/pipeline/core/data_layout.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace stoker {

std::string to_string(SplitRole role) {
  constexpr std::array names{"", "train", "validation", "test", "other"};
  return names.at(static_cast<std::size_t>(role));
}

std::string DataLayout::splits_read() const {
  std::vector<std::string> names;
  for (const Split& split : splits) {
    if (split.is_read && std::ranges::count(names, split.name) == 0) names.push_back(split.name);
  }
  return fmt::to_string(fmt::join(names, ", "));
}

std::string DataLayout::passed_over_notice() const {
  if (notable == 0) return "";
  const std::uint64_t more = notable - first_notable.size();
  return fmt::format("Passed over, as no part of this data: {}{}.", fmt::join(first_notable, ", "),
                     more == 0 ? "" : fmt::format(" and {} more", more));
}

}  // namespace stoker
