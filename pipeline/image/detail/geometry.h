#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stoker/pipeline/image/detail/view.h"
#include "stoker/pipeline/image/operations.h"

namespace stoker::image::detail {

/// Any run of crops, pads and flips around one resize, along one axis:
///
///     source   . . . [ offset, length ] . .       cut out,
///     scaled         [ . [ first, count ] . . ]   resized, cut again,
///     output      before [              ] after   padded, and then perhaps mirrored.
struct Axis {
  explicit Axis(int side) noexcept : length(side), scaled(side), count(side) {}

  int size() const noexcept { return before + count + after; }
  bool is_resized() const noexcept { return scaled != length; }
  bool is_padded() const noexcept { return size() != count; }
  /// Where the image's pixels begin in the output.
  int start() const noexcept { return mirrored ? after : before; }

  /// Keeps `side` pixels of the output, from `from` on. What lies beyond its ends is padding.
  void frame(int from, int side) noexcept;
  /// Only for an axis that is neither resized nor padded.
  void resize(int side) noexcept;

  int offset = 0;
  int length;
  int scaled;
  int first = 0;
  int count;
  int before = 0;
  int after = 0;
  bool mirrored = false;
};

/// As much geometry as one pass over the pixels can do.
struct Pass {
  explicit Pass(Size source) noexcept : rows(source.height), columns(source.width) {}

  Size size() const noexcept { return {rows.size(), columns.size()}; }
  bool is_resized() const noexcept { return rows.is_resized() || columns.is_resized(); }
  bool is_padded() const noexcept { return rows.is_padded() || columns.is_padded(); }
  /// A crop can fall wholly into padding.
  bool is_blank() const noexcept { return rows.count == 0 || columns.count == 0; }

  Axis rows;
  Axis columns;
  Filter filter = Filter::antialiased;
};

/// Folds one image's geometric operations into passes, without touching a pixel. It takes a second
/// pass only to resize what is already resized or padded, which no built-in recipe does.
class Geometry {
 public:
  /// A padded image, or one between two passes, may have `max_pixels`.
  explicit Geometry(std::int64_t max_pixels) noexcept : max_pixels_(max_pixels) {}

  void start(Size image) {
    passes_.clear();
    passes_.emplace_back(image);
  }

  void add(const RandomResizedCrop& crop, Random& random);
  void add(const DistortedBoxCrop& crop, Random& random);
  void add(const CenterCrop& crop, Random& random);
  void add(const CentralFraction& crop, Random& random);
  void add(const RandomCrop& crop, Random& random);
  void add(const CropOrPad& crop, Random& random);
  void add(const Pad& pad, Random& random);
  void add(const Resize& resize, Random& random);
  void add(const ResizeShortSide& resize, Random& random);
  void add(const ShrinkToFit& shrink, Random& random);
  void add(const RandomFlip& flip, Random& random);

  Size size() const noexcept { return passes_.back().size(); }
  std::span<const Pass> passes() const noexcept { return passes_; }

 private:
  void frame(const Region& region);
  void scale(Size target, Filter filter);

  std::int64_t max_pixels_;
  std::vector<Pass> passes_;
};

}  // namespace stoker::image::detail
