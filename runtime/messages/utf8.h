#pragma once

#include <string>
#include <string_view>

namespace stoker::detail {

/// With U+FFFD for each byte that is no part of a character. Files' names can be any bytes, while
/// JSON, HTML and protobuf's strings cannot.
std::string as_utf8(std::string_view text);

}  // namespace stoker::detail
