#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// An object's shape, in a few bytes. The form never leaves the process. All throw DataError.

namespace stoker::detail {

/// Pixels from `begin` to before `end`, counted down one column after another, as COCO counts.
struct PixelRun {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// Adds one of the polygons whose union is the shape. `corners` has x and y in turns, in pixels.
void add_polygon(std::span<const double> corners, std::string& outline);
/// One polygon, in shares of the image's sides.
std::string outline_of_shares(std::span<const double> corners);
/// From the lengths of runs, which start with one of zeros, or from COCO's string of those.
std::string outline_of_runs(std::span<const std::int64_t> lengths);
std::string outline_of_runs(std::string_view compressed);

/// False for an image file.
bool is_outline(std::string_view bytes) noexcept;

/// Sets `runs` to the pixels that pycocotools would fill. They may overlap.
void trace_outline(std::string_view outline, int height, int width, std::vector<PixelRun>& runs);

}  // namespace stoker::detail
