#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stoker/pipeline/image/detail/kinds.h"
#include "stoker/pipeline/image/detail/objects.h"
#include "stoker/pipeline/image/detail/policies.h"
#include "stoker/pipeline/image/detail/projection.h"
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
  /// For a resized axis whose source has only padding beside `pixels` from `begin` on: makes
  /// padding of the outputs that see none of those.
  void trim_to(int begin, int pixels) noexcept;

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

  /// Keeps a region of the output.
  void frame(const Region& region) noexcept {
    rows.frame(region.top, region.size.height);
    columns.frame(region.left, region.size.width);
  }

  Axis rows;
  Axis columns;
  Filter filter = Filter::antialiased;
  Colour fill = {};
};

/// A pass, and what is done to its result before the next one.
struct Leg {
  Pass pass;
  /// Which of the geometry's effects follow it.
  std::size_t first_effect = 0;
  std::size_t effects = 0;
  /// It comes last.
  std::optional<Projection> projection;
};

/// The spatial plan: one draw of an image's geometry, and of the effects on whole levels within it.
/// It touches no pixel. Crops, pads and flips around one resize fold into a single leg, which is
/// all that the recipes for classification take. The last leg has no projection.
class Geometry {
 public:
  /// A padded image, or one between two legs, may have `max_pixels`.
  explicit Geometry(std::int64_t max_pixels) noexcept : max_pixels_(max_pixels) {}

  /// The objects, unless they are null, follow each operation that is added.
  void start(Size image, Objects* objects) {
    legs_.clear();
    legs_.push_back({Pass(image)});
    effects_.clear();
    objects_ = objects;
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
  void add(const RandomVerticalFlip& flip, Random& random);
  void add(const Letterbox& box, Random& random);
  void add(const PadToMultiple& pad, Random& random);
  void add(const RandomShortestSize& resize, Random& random);
  void add(const ScaleJitter& jitter, Random& random);
  void add(const RandomZoomOut& zoom, Random& random);
  void add(const RandomIoUCrop& crop, Random& random);
  void add(const DropSmallBoxes& drop, Random& random);
  /// The image that it was started with is the mosaic already.
  static void add(const Mosaic& /*mosaic*/, Random& /*random*/) {}

  template <OneOf<RandomAffine, RandomRotation, RandomPerspective> Step>
  void add(const Step& step, Random& random) {
    if (const auto projection = draw_projection(step, size(), random)) project(*projection);
  }

  template <Uint8Operation Step>
  void add(const Step& step, Random& random) {
    draw(step, size(), random, effects_);
    take_new_effects();
  }

  /// After the last operation.
  void finish();

  Size size() const noexcept { return legs_.back().pass.size(); }
  std::span<const Leg> legs() const noexcept { return legs_; }
  std::span<const DrawnEffect> effects_of(const Leg& leg) const noexcept {
    return std::span(effects_).subspan(leg.first_effect, leg.effects);
  }

 private:
  Pass& begin_leg(Size image);
  void frame(const Region& region, const Colour& fill = {});
  void scale(Size target, Filter filter);
  void mirror(bool is_vertical);
  void project(const Projection& projection);
  void take_new_effects();

  std::int64_t max_pixels_;
  std::vector<Leg> legs_;
  std::vector<DrawnEffect> effects_;
  Objects* objects_ = nullptr;
};

}  // namespace stoker::image::detail
