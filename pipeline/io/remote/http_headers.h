#pragma once

#include <span>
#include <string>
#include <vector>

// The user's own headers: what they say, and where they may go.

namespace stoker::detail {

/// `RemoteOptions::headers`, with each `$NAME` and `${NAME}` replaced by that environment variable.
/// Throws ConfigError, which repeats no value.
std::vector<std::string> expand_headers(std::span<const std::string> headers);

struct Redirect {
  std::string url;
  /// Whether it has the scheme, host and port of the URL that led to it.
  bool same_origin = false;
};

/// Where a `Location` header leads from `url`. What is no URL comes back as it is.
Redirect resolve_redirect(const std::string& url, const std::string& location);

}  // namespace stoker::detail
