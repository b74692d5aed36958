#include "stoker/runtime/messages/units.h"

#include <string_view>

namespace stoker::detail {

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return std::to_string(bytes);
  constexpr std::string_view suffixes = "KMGT";
  std::size_t power = 0;
  std::uint64_t unit = 1024;
  for (; power + 1 < suffixes.size() && bytes / unit >= 1024; ++power) unit *= 1024;
  const std::uint64_t tenths = bytes / unit * 10 + (bytes % unit * 10 + unit - 1) / unit;
  const bool whole = tenths >= 100 || tenths % 10 == 0;
  return (whole ? std::to_string((tenths + 9) / 10)
                : std::to_string(tenths / 10) + "." + std::to_string(tenths % 10)) +
         suffixes[power];
}

}  // namespace stoker::detail
