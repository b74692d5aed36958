#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "stoker/pipeline/image/detail/matrix.h"
#include "stoker/pipeline/image/operations.h"

namespace stoker::image::detail {

struct Box {
  double width() const noexcept { return right - left; }
  double height() const noexcept { return bottom - top; }
  friend bool operator==(const Box&, const Box&) = default;

  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
};

/// The smallest box around the four corners of `box`, once they have moved.
Box bounds_of(const Box& box, const Matrix& move) noexcept;

struct Keypoint {
  Point place;
  /// As in COCO, 0 is absent, 1 hidden and 2 seen.
  float visibility = 0;
};

/// One sample's boxes and key points, as they follow its geometry. Each step is torchvision's.
class Objects {
 public:
  struct Object {
    /// Which image of a mosaic it is from, and its place among that one's objects.
    std::size_t tile = 0;
    std::size_t index = 0;
    /// An object without one is never dropped.
    bool has_box = true;
    Box box;
    std::vector<Keypoint> keypoints;
    bool is_cut = false;
    bool is_gone = false;
  };

  /// `mirrored_joints` has for each joint the one that it becomes in a mirror. It must outlive
  /// this.
  explicit Objects(std::span<const std::int64_t> mirrored_joints)
      : mirrored_joints_(mirrored_joints) {}

  void clear() noexcept {
    all_.clear();
    moved_ = {};
  }
  std::vector<Object>& all() noexcept { return all_; }
  /// From the first image as it was stored.
  const Matrix& moved() const noexcept { return moved_; }

  /// Moves the objects into an image of that size. What leaves it is cut off.
  void move(const Matrix& move, Size size) {
    move_tile(0, move, size);
    for (std::size_t tile = 1; !all_.empty() && tile <= all_.back().tile; ++tile)
      move_tile(tile, move, size);
  }
  void move_tile(std::size_t tile, const Matrix& move, Size size);
  void mirror(Size size, bool is_vertical);
  /// Drops what is gone, and what a cut has left less than a pixel of.
  void finish();

 private:
  std::span<const std::int64_t> mirrored_joints_;
  std::vector<Object> all_;
  Matrix moved_;
};

}  // namespace stoker::image::detail
