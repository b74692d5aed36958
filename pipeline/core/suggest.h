#pragma once

#include <span>
#include <string>
#include <string_view>

namespace stoker::detail {

/// The known name nearest to a mistyped one, or an empty string if none is near.
std::string nearest_name(std::string_view name, std::span<const std::string> known);

/// Throws ConfigError: "unknown model 'lenat'. Did you mean 'lenet'? The choices are: …"
[[noreturn]] void throw_unknown_name(std::string_view kind, std::string_view name,
                                     std::span<const std::string> known);

}  // namespace stoker::detail
