#include "stoker/pipeline/image/detail/projection.h"

#include <array>
#include <cmath>
#include <numbers>

#include "stoker/pipeline/image/detail/objects.h"

namespace stoker::image::detail {
namespace {

double draw_radians(Range degrees, Random& random) {
  return random.uniform(degrees.low, degrees.high) * std::numbers::pi / 180;
}

Matrix about_centre(const Matrix& linear, Size from, Size to) {
  return Matrix::shift(-from.width / 2.0, -from.height / 2.0)
      .then(linear)
      .then(Matrix::shift(to.width / 2.0, to.height / 2.0));
}

Matrix clockwise(double angle) {
  return {{std::cos(angle), -std::sin(angle), 0, std::sin(angle), std::cos(angle), 0, 0, 0, 1}};
}

// From the unit square to four corners, clockwise from the top left.
Matrix square_to(const std::array<Point, 4>& corners) {
  const auto [a, b, c, d] = corners;
  const Point bend{a.x - b.x + c.x - d.x, a.y - b.y + c.y - d.y};
  const double area = ((b.x - c.x) * (d.y - c.y)) - ((d.x - c.x) * (b.y - c.y));
  const double g = ((bend.x * (d.y - c.y)) - ((d.x - c.x) * bend.y)) / area;
  const double h = (((b.x - c.x) * bend.y) - (bend.x * (b.y - c.y))) / area;
  return {{b.x - a.x + (g * b.x), d.x - a.x + (h * d.x), a.x, b.y - a.y + (g * b.y),
           d.y - a.y + (h * d.y), a.y, g, h, 1}};
}

std::optional<Projection> unless_idle(const Projection& projection) {
  return projection.move.at == Matrix().at ? std::nullopt : std::optional(projection);
}

}  // namespace

std::optional<Projection> draw_projection(const RandomAffine& affine, Size image, Random& random) {
  const double angle = draw_radians(affine.degrees, random);
  const double x = std::nearbyint(random.uniform(-1, 1) * affine.translate_x * image.width);
  const double y = std::nearbyint(random.uniform(-1, 1) * affine.translate_y * image.height);
  const double scale = random.uniform(affine.scale.low, affine.scale.high);
  const Matrix across{{1, -std::tan(draw_radians(affine.shear_x, random)), 0, 0, 1, 0, 0, 0, 1}};
  const Matrix down{{1, 0, 0, -std::tan(draw_radians(affine.shear_y, random)), 1, 0, 0, 0, 1}};
  const Matrix linear =
      across.then(down).then(clockwise(angle)).then(Matrix::scaling(scale, scale));
  return unless_idle({about_centre(linear, image, image).then(Matrix::shift(x, y)), image,
                      affine.bilinear, affine.fill});
}

std::optional<Projection> draw_projection(const RandomRotation& rotation, Size image,
                                          Random& random) {
  const Matrix turn = clockwise(-draw_radians(rotation.degrees, random));
  Size size = image;
  if (rotation.expands) {
    const Box all =
        bounds_of({0, 0, 1.0 * image.width, 1.0 * image.height}, about_centre(turn, image, image));
    const auto side = [](double low, double high) {
      constexpr double slack = 1e-4;  // Or a right angle would add a row.
      return static_cast<int>(std::ceil(high - slack) - std::floor(low + slack));
    };
    size = {side(all.top, all.bottom), side(all.left, all.right)};
    if (std::abs(turn.at[0]) < 1e-9) size = {image.width, image.height};
  }
  return unless_idle({about_centre(turn, image, size), size, rotation.bilinear, rotation.fill});
}

std::optional<Projection> draw_projection(const RandomPerspective& perspective, Size image,
                                          Random& random) {
  if (!random.chance(perspective.probability)) return std::nullopt;
  const auto inwards = [&](int side, bool is_far) -> double {
    const int half = side / 2;
    const int step = random.between(0, static_cast<int>(perspective.distortion * half));
    return is_far ? side - 1 - step : step;
  };
  const auto corner = [&](bool is_right, bool is_bottom) {
    return Point{inwards(image.width, is_right), inwards(image.height, is_bottom)};
  };
  const Matrix move = Matrix::scaling(1.0 / (image.width - 1), 1.0 / (image.height - 1))
                          .then(square_to({corner(false, false), corner(true, false),
                                           corner(true, true), corner(false, true)}));
  // Corners that cross, as under the strongest distortion, would fold the image.
  for (const double x : {0, image.width}) {
    for (const double y : {0, image.height}) {
      const bool is_in_view = (move.at[6] * x) + (move.at[7] * y) + 1 > 0 && move.determinant() > 0;
      if (!is_in_view) return std::nullopt;
    }
  }
  return Projection{move, image, perspective.bilinear, perspective.fill};
}

}  // namespace stoker::image::detail
