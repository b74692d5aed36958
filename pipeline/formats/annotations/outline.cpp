#include "stoker/pipeline/formats/annotations/outline.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/wire.h"
#include "stoker/runtime/error.h"

// After a byte for its kind, an outline has varints of runs, or doubles of shares, or for each
// polygon its number of corners and then the steps between them on the fine grid.

namespace stoker::detail {
namespace {

constexpr char polygons_kind = 1;
constexpr char shares_kind = 2;
constexpr char runs_kind = 3;

// COCO draws a polygon's edges on a grid that is so many times finer than the pixels.
constexpr int fineness = 5;

using Corner = std::array<std::int64_t, 2>;

// Below zero it rounds towards zero, which the pixels at an image's edge depend on.
std::int64_t rounded_as_coco(double number) noexcept {
  const double raised = number + 0.5;
  return static_cast<std::int64_t>(raised);
}

std::int64_t on_fine_grid(double place) {
  if (!(std::abs(place) < 1e8)) throw DataError(fmt::format("a polygon has a corner at {}", place));
  return rounded_as_coco(fineness * place);
}

// Fills one polygon after another. Wherever an edge passes the middle of a column, the pixels from
// there on change between inside and outside.
class PolygonFiller {
 public:
  PolygonFiller(int height, int width, std::vector<PixelRun>& runs)
      : size_{width, height}, runs_(&runs) {}

  void add_corner(const Corner& corner) {
    for (std::size_t axis = 0; axis < 2; ++axis) {
      if (std::abs(corner[axis]) > 4 * (size_[axis] + 16) * fineness)
        throw DataError("a polygon has a corner far outside the image");
    }
    corners_.push_back(corner);
  }

  void close() {
    for (std::size_t i = 0; i < corners_.size(); ++i)
      follow(corners_[i], corners_[(i + 1) % corners_.size()]);
    std::ranges::sort(changes_);
    changes_.push_back(size_[0] * size_[1]);
    for (std::size_t i = 1; i < changes_.size(); i += 2)
      runs_->push_back({changes_[i - 1], changes_[i]});
    corners_.clear();
    changes_.clear();
  }

 private:
  void follow(Corner from, Corner to) {
    const std::size_t along = std::abs(to[0] - from[0]) >= std::abs(to[1] - from[1]) ? 0 : 1;
    const std::size_t across = 1 - along;
    if (from[along] > to[along]) std::swap(from, to);
    const std::int64_t steps = to[along] - from[along];
    if (steps == 0) return;
    const double slope =
        static_cast<double>(to[across] - from[across]) / static_cast<double>(steps);
    Corner last{};
    for (std::int64_t step = 0; step <= steps; ++step) {
      Corner next{};
      next[along] = from[along] + step;
      next[across] =
          rounded_as_coco(static_cast<double>(from[across]) + (slope * static_cast<double>(step)));
      if (step > 0 && next[0] != last[0])
        cross(std::min(next[0], last[0]), std::min(next[1], last[1]));
      last = next;
    }
  }

  void cross(std::int64_t x, std::int64_t y) {
    if (x % fineness != fineness / 2 || x / fineness >= size_[0]) return;
    const std::int64_t row = std::clamp<std::int64_t>((y + (fineness / 2)) / fineness, 0, size_[1]);
    changes_.push_back((x / fineness * size_[1]) + row);
  }

  Corner size_;
  std::vector<PixelRun>* runs_;
  std::vector<Corner> corners_;
  std::vector<std::int64_t> changes_;
};

void trace_runs(WireReader lengths, std::int64_t pixels, std::vector<PixelRun>& runs) {
  std::int64_t at = 0;
  for (bool is_inside = false; !lengths.at_end() && at <= pixels; is_inside = !is_inside) {
    const std::int64_t begin = at;
    at += static_cast<std::int64_t>(std::min<std::uint64_t>(lengths.varint(), pixels + 1));
    if (is_inside) runs.push_back({begin, at});
  }
  if (at != pixels)
    throw DataError(
        fmt::format("an object's run lengths do not add up to the image's {} pixels", pixels));
}

}  // namespace

void add_polygon(std::span<const double> corners, std::string& outline) {
  if (corners.size() % 2 != 0) throw DataError("a polygon has an x without its y");
  if (corners.empty()) return;
  if (outline.empty()) outline += polygons_kind;
  append_varint(outline, corners.size() / 2);
  std::size_t end = outline.size();
  outline.resize(end + (2 * corners.size()));
  Corner last{};
  for (std::size_t i = 0; i < corners.size(); ++i) {
    const std::int64_t place = on_fine_grid(corners[i]);
    const std::int64_t step = place - std::exchange(last[i % 2], place);
    // Steps are random in their sign and their size, so a branch on either would be most of the
    // time.
    const auto coded =
        (static_cast<std::uint64_t>(step) << 1U) ^ static_cast<std::uint64_t>(step >> 63U);
    const auto is_long = static_cast<std::uint64_t>(coded >= 128);
    outline[end] = static_cast<char>((coded & 127U) | (is_long << 7U));
    outline[end + 1] = static_cast<char>(coded >> 7U);
    if (coded < 1U << 14U) [[likely]] {
      end += 1 + is_long;
      continue;
    }
    std::string longer;
    append_varint(longer, coded);
    outline.resize(outline.size() + longer.size());
    end += longer.copy(&outline[end], longer.size());
  }
  outline.resize(end);
}

std::string outline_of_shares(std::span<const double> corners) {
  std::string outline(1, shares_kind);
  for (const double share : corners) append_raw(outline, share);
  return outline;
}

std::string outline_of_runs(std::span<const std::int64_t> lengths) {
  std::string outline(1, runs_kind);
  for (const std::int64_t length : lengths) {
    if (length < 0) throw DataError("an object has a run of negative length");
    append_varint(outline, length);
  }
  return outline;
}

std::string outline_of_runs(std::string_view compressed) {
  std::vector<std::int64_t> lengths;
  std::int64_t number = 0;
  unsigned bits = 0;
  for (const char letter : compressed) {
    const unsigned digit = static_cast<unsigned char>(letter) - 48U;
    if (digit > 63 || bits > 35) throw DataError("an object's run lengths are not in COCO's code");
    number += std::int64_t{digit & 31U} << bits;
    bits += 5;
    if ((digit & 32U) != 0) continue;
    if ((digit & 16U) != 0) number -= std::int64_t{1} << bits;
    if (lengths.size() > 2) number += lengths[lengths.size() - 2];
    if (std::abs(number) > std::int64_t{1} << 40U)
      throw DataError("an object has a run that is too long");
    lengths.push_back(std::exchange(number, 0));
    bits = 0;
  }
  return outline_of_runs(lengths);
}

bool is_outline(std::string_view bytes) noexcept {
  return !bytes.empty() && bytes[0] >= polygons_kind && bytes[0] <= runs_kind;
}

void trace_outline(std::string_view outline, int height, int width, std::vector<PixelRun>& runs) {
  runs.clear();
  WireReader rest(outline);
  const char kind = rest.take(1)[0];
  if (kind == runs_kind) {
    trace_runs(rest, std::int64_t{height} * width, runs);
    return;
  }
  PolygonFiller filler(height, width, runs);
  while (kind == shares_kind && !rest.at_end()) {
    std::array<double, 2> shares{};
    std::memcpy(shares.data(), rest.take(sizeof(shares)).data(), sizeof(shares));
    filler.add_corner({on_fine_grid(shares[0] * width), on_fine_grid(shares[1] * height)});
  }
  filler.close();
  while (!rest.at_end()) {
    Corner corner{};
    for (std::uint64_t left = rest.varint(); left > 0; --left) {
      for (std::int64_t& place : corner) {
        const auto coded = static_cast<std::int64_t>(rest.varint() & UINT32_MAX);
        place += coded % 2 == 0 ? coded / 2 : -(coded + 1) / 2;
      }
      filler.add_corner(corner);
    }
    filler.close();
  }
}

}  // namespace stoker::detail
