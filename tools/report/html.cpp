#include "stoker/tools/report/html.h"

#include <array>
#include <utility>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <fmt/format.h>

#include "stoker/runtime/messages/utf8.h"

namespace stoker::detail {
namespace {

std::string base64(std::string_view bytes) {
  using namespace boost::archive::iterators;
  using Letters = base64_from_binary<transform_width<std::string_view::const_iterator, 6, 8>>;
  return std::string(Letters(bytes.begin()), Letters(bytes.end())) +
         std::string((3 - bytes.size() % 3) % 3, '=');
}

}  // namespace

std::string escaped(std::string_view text) {
  constexpr std::string_view special = "&<>\"'";
  std::string html;
  for (const char letter : detail::as_utf8(text)) {
    if (special.find(letter) != std::string_view::npos) {
      html += fmt::format("&#{};", int{letter});
    } else {
      html += static_cast<unsigned char>(letter) < ' ' && letter != '\n' ? ' ' : letter;
    }
  }
  return html;
}

std::optional<std::string> image_address(std::string_view file) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> types{
      {{"\x89PNG", "png"}, {"\xFF\xD8\xFF", "jpeg"}, {"GIF8", "gif"}}};
  for (const auto& [magic, type] : types) {
    if (file.starts_with(magic)) return fmt::format("data:image/{};base64,{}", type, base64(file));
  }
  return std::nullopt;
}

}  // namespace stoker::detail
