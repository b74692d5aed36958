#include "stoker/pipeline/image/kernels/project.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace stoker::image::detail {
namespace {

/// `x` and `y` count from the centre of the pixel before the source's first, and are not negative.
template <int Channels>
void blend_four(const View& source, double x, double y, const Colour& fill, std::uint8_t* out) {
  constexpr int unit = 1024;
  static constexpr Colour black{};
  const auto across = (static_cast<std::int64_t>(x * 2 * unit) + 1) / 2;
  const auto down = (static_cast<std::int64_t>(y * 2 * unit) + 1) / 2;
  const auto pixel = [&](std::int64_t column, std::int64_t row) {
    const bool is_inside =
        column >= 0 && column < source.size.width && row >= 0 && row < source.size.height;
    return is_inside ? source.data + (row * source.stride) + (column * Channels) : black.data();
  };
  const std::int64_t left = (across / unit) - 1;
  const std::int64_t top = (down / unit) - 1;
  const std::array corners{pixel(left, top), pixel(left + 1, top), pixel(left, top + 1),
                           pixel(left + 1, top + 1)};
  const auto right = static_cast<int>(across % unit);
  const auto below = static_cast<int>(down % unit);
  for (int c = 0; c < Channels; ++c) {
    const int upper = (corners[0][c] * (unit - right)) + (corners[1][c] * right);
    const int lower = (corners[2][c] * (unit - right)) + (corners[3][c] * right);
    out[c] = static_cast<std::uint8_t>(
        ((upper * (unit - below)) + (lower * below) + (unit * unit / 2)) / (unit * unit));
  }
  if (corners[0] != black.data() && corners[3] != black.data()) return;
  // torchvision samples an image on black, and then fades that into the fill.
  const double covered = std::min({x, source.size.width + 1 - x, 1.0}) *
                         std::min({y, source.size.height + 1 - y, 1.0});
  for (int c = 0; c < Channels; ++c)
    out[c] = static_cast<std::uint8_t>(std::lround(((out[c] - fill[c]) * covered) + fill[c]));
}

template <int Channels>
void project_rows(const View source, const Matrix to_source, bool bilinear, const Colour fill,
                  Size size, std::uint8_t* out) {
  const std::array<double, 9>& m = to_source.at;
  const bool is_affine = m[6] == 0 && m[7] == 0;
  const double margin = bilinear ? 0.5 : 0;
  const double width = source.size.width + (2 * margin);
  const double height = source.size.height + (2 * margin);
  for (int row = 0; row < size.height; ++row) {
    const double v = row + 0.5;
    double scale = 1 / m[8];
    for (int column = 0; column < size.width; ++column, out += Channels) {
      const double u = column + 0.5;
      if (!is_affine) scale = 1 / ((m[6] * u) + (m[7] * v) + m[8]);
      const double x = (((m[0] * u) + ((m[1] * v) + m[2])) * scale) + margin;
      const double y = (((m[3] * u) + ((m[4] * v) + m[5])) * scale) + margin;
      const bool is_seen = x >= 0 && x < width && y >= 0 && y < height;
      if (!is_seen) {
        std::copy_n(fill.data(), Channels, out);
      } else if (bilinear) {
        blend_four<Channels>(source, x, y, fill, out);
      } else {
        std::copy_n(source.row(static_cast<int>(y)) + (static_cast<std::ptrdiff_t>(x) * Channels),
                    Channels, out);
      }
    }
  }
}

}  // namespace

void project(const View& source, const Matrix& to_source, bool bilinear, const Colour& fill,
             Size size, std::uint8_t* out) {
  if (source.channels == 1) {
    project_rows<1>(source, to_source, bilinear, {grey_of(fill[0], fill[1], fill[2])}, size, out);
  } else {
    project_rows<3>(source, to_source, bilinear, fill, size, out);
  }
}

}  // namespace stoker::image::detail
