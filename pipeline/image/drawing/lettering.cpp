#include "stoker/pipeline/image/drawing/lettering.h"

#include <array>
#include <string_view>

namespace stoker::image::detail {

bool is_inked(char letter, int y, int x) noexcept {
  constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 -_/,";
  // A digit for each row, whose bits are its three pixels.
  constexpr auto shapes = std::to_array<std::string_view>(
      {"25755", "65656", "34443", "65556", "74647", "74644", "34553", "55755", "72227",
       "11152", "55655", "44447", "57755", "65555", "25552", "65644", "25563", "65655",
       "34216", "72222", "55557", "55552", "55775", "55255", "55222", "71247", "75557",
       "26227", "61247", "61216", "55711", "74616", "34757", "71222", "75757", "75716",
       "00000", "00700", "00007", "11244", "00024"});
  const std::size_t found =
      letters.find(letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter);
  const std::string_view shape = found == std::string_view::npos ? "00002" : shapes[found];
  return (static_cast<unsigned>(shape[y] - '0') & (4U >> static_cast<unsigned>(x))) != 0;
}

}  // namespace stoker::image::detail
