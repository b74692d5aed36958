#pragma once

#include <cstdint>
#include <string>

namespace stoker::detail {

/// "1.5G", in the units that --memory_budget takes. Rounds up, so the figure is always enough.
std::string format_bytes(std::uint64_t bytes);

}  // namespace stoker::detail
