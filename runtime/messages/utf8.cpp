#include "stoker/runtime/messages/utf8.h"

#include <boost/locale/utf.hpp>

namespace stoker::detail {
namespace {

// The length of the longest start of `text` that is UTF-8.
std::size_t utf8_prefix(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (std::string_view::iterator next = text.begin(); next != text.end();) {
    const auto length = static_cast<std::size_t>(next - text.begin());
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, text.end()))) return length;
  }
  return text.size();
}

}  // namespace

std::string as_utf8(std::string_view text) {
  std::string sound;
  for (std::size_t length = 0; (length = utf8_prefix(text)) < text.size();) {
    sound.append(text.substr(0, length)).append("\uFFFD");
    text.remove_prefix(length + 1);
  }
  return sound.append(text);
}

}  // namespace stoker::detail
