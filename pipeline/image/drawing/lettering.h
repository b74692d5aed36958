#pragma once

namespace stoker::image::detail {

inline constexpr int letter_width = 3;
inline constexpr int letter_height = 5;

/// Whether a pixel of a letter is inked. Small letters are drawn as capitals, and a character that
/// the font lacks as a dot.
bool is_inked(char letter, int y, int x) noexcept;

}  // namespace stoker::image::detail
