#pragma once

#include <array>
#include <cstddef>

namespace stoker::image::detail {

/// A place in an image, in pixels from its top left corner. The first pixel's centre is (0.5, 0.5).
struct Point {
  double x = 0;
  double y = 0;
};

/// A map of the plane that keeps lines straight: 3 x 3 numbers by rows, which multiply (x, y, 1).
struct Matrix {
  static Matrix shift(double x, double y) noexcept { return {{1, 0, x, 0, 1, y, 0, 0, 1}}; }
  static Matrix scaling(double x, double y) noexcept { return {{x, 0, 0, 0, y, 0, 0, 0, 1}}; }

  Point operator()(Point point) const noexcept {
    const double depth = (at[6] * point.x) + (at[7] * point.y) + at[8];
    return {((at[0] * point.x) + (at[1] * point.y) + at[2]) / depth,
            ((at[3] * point.x) + (at[4] * point.y) + at[5]) / depth};
  }

  Matrix then(const Matrix& next) const noexcept {
    Matrix both{{}};
    for (std::size_t i = 0; i < at.size(); ++i) {
      for (std::size_t k = 0; k < 3; ++k)
        both.at[i] += next.at[i - (i % 3) + k] * at[(3 * k) + (i % 3)];
    }
    return both;
  }

  double determinant() const noexcept {
    return (at[0] * cofactor(0, 0)) + (at[1] * cofactor(0, 1)) + (at[2] * cofactor(0, 2));
  }

  Matrix inverse() const noexcept {
    Matrix back;
    for (std::size_t i = 0; i < at.size(); ++i) back.at[i] = cofactor(i % 3, i / 3) / determinant();
    return back;
  }

  std::array<double, 9> at = {1, 0, 0, 0, 1, 0, 0, 0, 1};

 private:
  double cofactor(std::size_t row, std::size_t column) const noexcept {
    const auto after = [&](std::size_t down, std::size_t right) {
      return at[(3 * ((row + down) % 3)) + ((column + right) % 3)];
    };
    return (after(1, 1) * after(2, 2)) - (after(1, 2) * after(2, 1));
  }
};

}  // namespace stoker::image::detail
