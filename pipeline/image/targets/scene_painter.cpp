#include "stoker/pipeline/image/targets/scene_painter.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/image/detail/image_field.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

// EXIF's orientations from 5 on exchange the width and the height, and only then can a size tell.
bool is_annotated_upright(const Picture& picture, Size annotated, std::optional<bool> stated) {
  const Size stored = picture.size();
  const Size upright = picture.orientation() >= 5 ? Size{stored.width, stored.height} : stored;
  if (stored != upright && (annotated == stored || annotated == upright))
    return annotated == upright;
  if (stated) return *stated;
  throw DataError(
      "EXIF turns this image, and no size tells whether it was annotated upright. Pass "
      "--exif_orientation if it was, and --noexif_orientation if it was annotated as it is "
      "stored.");
}

}  // namespace

Field mask_field(std::string name, const Output& image) {
  const auto axis = [](int length) { return length == 0 ? Field::varies : length; };
  return {std::move(name),
          DType::uint8,
          {axis(image.height), axis(image.width)},
          FieldRole::mask,
          ignored_class};
}

Field boxes_field(std::string name) {
  return {std::move(name), DType::float32, {Field::varies, 4}, FieldRole::boxes};
}

Field keypoints_field(std::string name, std::int64_t joints) {
  return {std::move(name), DType::float32, {Field::varies, joints, 3}, FieldRole::keypoints};
}

void check_masks_follow(const Annotations& stored) {
  if (!stored.mask_doubt.empty()) throw ConfigError(stored.mask_doubt);
}

void check_objects_follow(const Recipe& recipe, const Annotations& stored, bool has_boxes,
                          bool has_keypoints) {
  if (!has_boxes && has_step<RandomIoUCrop>(recipe.operations()))
    throw ConfigError(
        "the image recipe's RandomIoUCrop goes by boxes, and these samples have none");
  if (has_boxes && !stored.box_doubt.empty()) throw ConfigError(stored.box_doubt);
  if (!has_keypoints) return;
  if (stored.joints == 0)
    throw ConfigError("the first records have no key points, so their number is unknown");
  const bool flips = any_step(recipe.operations(), []<class Step>(const Step& step) {
    if constexpr (OneOf<Step, RandomFlip, RandomVerticalFlip>) return step.probability > 0;
    return false;
  });
  if (!flips || std::ssize(stored.flip_joints) == stored.joints) return;
  throw ConfigError(
      fmt::format("a flip must swap left and right joints, and nothing says which of the {} those "
                  "are. Give each one's mirror image, as in --flip_joints=0,2,1, or pass --noflip.",
                  stored.joints));
}

const Mosaic* mosaic_of(const Recipe& recipe) {
  return recipe.operations().empty() ? nullptr : std::get_if<Mosaic>(recipe.operations().data());
}

ScenePainter::ScenePainter(const Recipe& recipe, int channels, Annotations stored)
    : stored_(std::move(stored)),
      decoding_(recipe.decoding()),
      output_(recipe.output(channels)),
      plan_(recipe, channels),
      objects_(stored_.flip_joints),
      image_painter_(channels),
      image_mosaic_(channels) {
  if (const Mosaic* mosaic = mosaic_of(recipe)) mosaic_ = *mosaic;
  if (std::exchange(decoding_.exif_orientation, false)) stored_.are_upright = true;
}

void ScenePainter::open(const Scene& scene, Tile& tile) const {
  Picture& picture = tile.picture;
  picture.open(scene.image);
  const Size stated = scene.stated_size;
  if (picture.orientation() != 1) {
    const Size annotated = scene.masks.empty() ? stated : tile.mask.open(scene.masks[0]);
    const bool is_turned_alike =
        !scene.masks.empty() && tile.mask.orientation() == picture.orientation();
    const bool is_bare = scene.masks.empty() && scene.objects() == 0;
    const std::optional<bool> usual =
        is_bare || is_turned_alike ? std::optional(is_bare && stored_.are_upright.value_or(false))
                                   : stored_.are_upright;
    if (is_annotated_upright(picture, annotated, usual)) picture.turn_upright();
  }
  if (stored_.are_shares || scene.objects() == 0 || stated.height <= 0 || stated.width <= 0 ||
      stated == picture.size())
    return;
  throw DataError(fmt::format("the image is {} x {}, and its annotations are for one of {} x {}",
                              picture.size().width, picture.size().height, stated.width,
                              stated.height));
}

void ScenePainter::draw(std::span<const Scene* const> scenes, Random& random, bool drops_crowds) {
  scenes_ = scenes;
  objects_.clear();
  std::array<Size, mosaic_tiles> sizes;
  for (std::size_t i = 0; i < scenes.size(); ++i) {
    if (i == tiles_.size()) tiles_.emplace_back(decoding_, stored_.mask_reading);
    open(*scenes[i], tiles_[i]);
    add_objects(*scenes[i], stored_, sizes[i] = tiles_[i].picture.size(), i, objects_);
  }
  std::erase_if(objects_.all(), [&](const Objects::Object& object) {
    const std::vector<std::int64_t>& crowd = scenes[object.tile]->crowd;
    return drops_crowds && !crowd.empty() && crowd[object.index] != 0;
  });
  Size canvas = sizes[0];
  if (mosaic_) {
    canvas = {2 * mosaic_->side, 2 * mosaic_->side};
    places_ = draw_mosaic(*mosaic_, std::span(sizes).first(scenes.size()), random);
    for (std::size_t i = 0; i < scenes.size(); ++i) {
      const Region& place = places_[i];
      const Matrix scaled = Matrix::scaling(1.0 * place.size.width / sizes[i].width,
                                            1.0 * place.size.height / sizes[i].height);
      objects_.move_tile(i, scaled.then(Matrix::shift(place.left, place.top)), canvas);
    }
  }
  plan_.draw(canvas, random, &objects_);
  objects_.finish();
}

template <class SourceOf>
Source& ScenePainter::joined(MosaicSource& mosaic, MaskFill fill, const SourceOf& source_of) {
  if (!mosaic_) return source_of(0);
  mosaic.start(mosaic_->fill, fill);
  for (std::size_t i = 0; i < scenes_.size(); ++i)
    mosaic.add(source_of(i), tiles_[i].picture.size(), places_[i]);
  return mosaic;
}

void ScenePainter::paint_image(Source& image, Row& row, std::size_t field) {
  image_painter_.write(
      image, plan_,
      row.bytes(field, output_.dtype, shape_of(output_, size().height, size().width)));
}

void ScenePainter::write_image(Row& row, std::size_t field) {
  paint_image(joined(image_mosaic_, {},
                     [&](std::size_t i) -> Source& { return tiles_[i].picture.source(); }),
              row, field);
}

void ScenePainter::write_other_image(const Pixels& image, Row& row, std::size_t field) {
  if (tiles_.size() == 1) tiles_.emplace_back(decoding_, stored_.mask_reading);
  Picture& picture = tiles_[1].picture;
  picture.open(image);
  if (picture.size() != original_size() || picture.orientation() != tiles_[0].picture.orientation())
    picture.turn_upright();
  if (picture.size() != original_size())
    throw DataError("beside masks or boxes, all the images of a sample must have one size");
  paint_image(picture.source(), row, field);
}

std::uint8_t* ScenePainter::mask_in(Row& row, std::size_t field) const {
  return row.field<std::uint8_t>(field, std::array<std::int64_t, 2>{size().height, size().width})
      .data();
}

void ScenePainter::write_mask(std::size_t mask, Row& row, std::size_t field) {
  Source& source = joined(mask_mosaic_, ignored_class, [&](std::size_t i) -> Source& {
    check_mask_size(tiles_[i].mask.open(scenes_[i]->masks[mask]), tiles_[i].picture.size());
    return tiles_[i].mask;
  });
  mask_painter_.write_mask(source, plan_, ignored_class, mask_in(row, field));
}

void ScenePainter::paint_shapes(std::uint8_t outside, std::uint8_t* destination) {
  Source& source =
      joined(mask_mosaic_, outside, [&](std::size_t i) -> Source& { return tiles_[i].shapes; });
  mask_painter_.write_mask(source, plan_, outside, destination);
}

void ScenePainter::write_painted_mask(Row& row, std::size_t field) {
  for (std::size_t i = 0; i < scenes_.size(); ++i) {
    const Scene& scene = *scenes_[i];
    tiles_[i].shapes.start(tiles_[i].picture.size());
    for (std::size_t object = 0; object < scene.shapes.size(); ++object) {
      const std::int64_t label = scene.classes.empty() ? 0 : scene.classes[object];
      if (label + 1 >= ignored_class)
        throw DataError(
            fmt::format("a mask holds 254 classes of objects, and one has the class {}", label));
      tiles_[i].shapes.add(scene.shapes[object], static_cast<std::uint8_t>(label + 1));
    }
  }
  paint_shapes(ignored_class, mask_in(row, field));
}

void ScenePainter::write_instance_masks(Row& row, std::size_t field) {
  std::uint8_t* out =
      row.field<std::uint8_t>(
             field, std::array<std::int64_t, 3>{std::ssize(objects()), size().height, size().width})
          .data();
  for (const Objects::Object& object : objects()) {
    for (std::size_t i = 0; i < scenes_.size(); ++i)
      tiles_[i].shapes.start(tiles_[i].picture.size());
    tiles_[object.tile].shapes.add(scenes_[object.tile]->shapes[object.index], 1);
    paint_shapes(0, out);
    out += area(size());
  }
}

void ScenePainter::write_boxes(Row& row, std::size_t field) {
  auto out = row.field<float>(field, std::array<std::int64_t, 2>{std::ssize(objects()), 4}).begin();
  for (const Objects::Object& object : objects()) {
    for (const double side : {object.box.left, object.box.top, object.box.right, object.box.bottom})
      *out++ = static_cast<float>(side);
  }
}

void ScenePainter::write_keypoints(Row& row, std::size_t field) {
  float* out =
      row.field<float>(field, std::array<std::int64_t, 3>{std::ssize(objects()), stored_.joints, 3})
          .data();
  for (const Objects::Object& object : objects()) {
    if (object.keypoints.empty()) out = std::fill_n(out, 3 * stored_.joints, 0.0F);
    for (const Keypoint& point : object.keypoints) {
      for (const double number : {point.place.x, point.place.y, double{point.visibility}})
        *out++ = static_cast<float>(number);
    }
  }
}

void ScenePainter::write_way_back(Row& row, std::size_t field) const {
  std::ranges::transform(objects_.moved().inverse().at, row.field<float>(field).begin(),
                         [](double number) { return static_cast<float>(number); });
}

}  // namespace stoker::image::detail
