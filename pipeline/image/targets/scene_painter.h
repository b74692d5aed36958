#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "stoker/pipeline/image/detail/picture.h"
#include "stoker/pipeline/image/targets/mask_source.h"
#include "stoker/pipeline/image/targets/mosaic.h"
#include "stoker/pipeline/image/targets/scene.h"
#include "stoker/pipeline/transform.h"

namespace stoker::image::detail {

/// The fields that a `ScenePainter` writes.
Field mask_field(std::string name, const Output& image);
Field boxes_field(std::string name);
Field keypoints_field(std::string name, std::int64_t joints);

/// Throws ConfigError if such targets cannot be read, or cannot follow the recipe.
void check_masks_follow(const Annotations& stored);
void check_objects_follow(const Recipe& recipe, const Annotations& stored, bool has_boxes,
                          bool has_keypoints);

/// Null unless the recipe begins with one.
const Mosaic* mosaic_of(const Recipe& recipe);

/// Draws a recipe once for a scene, and then writes its image and each of its targets by that
/// draw. It serves scene after scene. All but the constructor throw DataError for a bad one.
class ScenePainter {
 public:
  ScenePainter(const Recipe& recipe, int channels, Annotations stored);
  ScenePainter(const ScenePainter&) = delete;
  ScenePainter& operator=(const ScenePainter&) = delete;

  /// More than one scene are the tiles of a mosaic. They must outlive the writing.
  void draw(std::span<const Scene* const> scenes, Random& random, bool drops_crowds = false);

  /// Of the first scene's image, as its annotations have it.
  Size original_size() const noexcept { return tiles_.front().picture.size(); }
  Size size() const noexcept { return plan_.size(); }
  /// Those that are left, where they now are.
  std::span<const Objects::Object> objects() noexcept { return objects_.all(); }

  /// Each can be written once.
  void write_image(Row& row, std::size_t field);
  void write_mask(std::size_t mask, Row& row, std::size_t field);
  /// Another image of the scene, which must have the size of its first.
  void write_other_image(const Pixels& image, Row& row, std::size_t field);
  /// A mask with each object's class plus 1.
  void write_painted_mask(Row& row, std::size_t field);
  void write_instance_masks(Row& row, std::size_t field);
  void write_boxes(Row& row, std::size_t field);
  void write_keypoints(Row& row, std::size_t field);
  /// The 3 x 3 numbers that take a place in the result back to the image.
  void write_way_back(Row& row, std::size_t field) const;

 private:
  struct Tile {
    Tile(const Decoding& decoding, const MaskReading& reading)
        : picture(decoding), mask(reading, decoding.max_pixels), shapes(decoding.max_pixels) {}

    Picture picture;
    MaskSource mask;
    ShapeSource shapes;
  };

  void open(const Scene& scene, Tile& tile) const;
  void paint_image(Source& image, Row& row, std::size_t field);
  /// The first tile's source, or else the mosaic of all the tiles'.
  template <class SourceOf>
  Source& joined(MosaicSource& mosaic, MaskFill fill, const SourceOf& source_of);
  void paint_shapes(std::uint8_t outside, std::uint8_t* destination);
  std::uint8_t* mask_in(Row& row, std::size_t field) const;

  Annotations stored_;
  Decoding decoding_;
  Output output_;
  std::optional<Mosaic> mosaic_;
  Plan plan_;
  Objects objects_;
  Painter image_painter_;
  Painter mask_painter_{1};
  MosaicSource image_mosaic_;
  MosaicSource mask_mosaic_{1};
  std::deque<Tile> tiles_;
  std::span<const Scene* const> scenes_;
  std::vector<Region> places_;
};

}  // namespace stoker::image::detail
