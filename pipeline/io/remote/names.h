#pragma once

#include <string>
#include <string_view>

namespace stoker {
struct DataFile;
}  // namespace stoker

namespace stoker::detail {

inline constexpr std::string_view command_prefix = "pipe:";

/// Whether it begins with `http://` or `https://`.
bool is_url(std::string_view text);
inline bool is_command(std::string_view text) {
  return text.starts_with(command_prefix);
}

/// For a URL, a flag's value or a message: each URL in it loses its user, password and query, and
/// from a word that begins with `pipe:` on it becomes the program's name and a hash, as in
/// `pipe:curl#3f2a9c0d51e7`. What it returns comes back unchanged.
std::string without_secrets(std::string_view text);

/// Only the first half of that: a command keeps its text, so the result is not for showing.
std::string without_url_secrets(std::string_view text);

/// People and servers write spaces in URLs, and libcurl refuses them.
std::string with_spaces_escaped(std::string_view url);

/// The name to decide by, as when an ending tells the format or a hash must stay the same. It is
/// the file's path, but for a command it is the text, so it must never be shown or stored.
const std::string& private_name(const DataFile& file);

}  // namespace stoker::detail
