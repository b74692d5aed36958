#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stoker::detail {

/// Turns any bytes into text for an element or a quoted attribute.
std::string escaped(std::string_view text);

/// Returns a `data:` address for a PNG, a JPEG or a GIF. Other files get none, since SVG can run
/// scripts.
std::optional<std::string> image_address(std::string_view file);

}  // namespace stoker::detail
