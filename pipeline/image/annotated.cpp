#include "stoker/pipeline/image/annotated.h"

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/image/detail/image_field.h"
#include "stoker/pipeline/image/targets/scene_painter.h"
#include "stoker/pipeline/image/targets/scene_reader.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::image {
namespace {

using detail::Scene;

// The fields of a sample, each with what writes it.
class AnnotatedWriter {
 public:
  AnnotatedWriter(const Recipe& recipe, const AnnotatedOptions& options, const Targets& targets,
                  const DataInfo& data)
      : options_(&options),
        targets_(targets),
        data_(&data),
        mosaic_(detail::mosaic_of(recipe)),
        painter_(recipe, options.channels, data.annotations) {
    readers_.emplace_back(data, targets);
    const Output output = recipe.output(options.channels);
    add(detail::image_field(output), &detail::ScenePainter::write_image);
    const Field mask = detail::mask_field("mask", output);
    if (targets.mask && data.annotations.mask.empty()) {
      add(mask, &detail::ScenePainter::write_painted_mask);
    } else if (targets.mask) {
      add(mask, [](detail::ScenePainter& painter, Row& row, std::size_t field) {
        painter.write_mask(0, row, field);
      });
    }
    add_objects(mask);
    if (targets.caption) {
      add({"caption", DType::string, {Field::varies}, FieldRole::text},
          [this](detail::ScenePainter& /*painter*/, Row& row, std::size_t field) {
            write_caption(row, field);
          });
    }
    add({"image_id", DType::int64},
        [this](detail::ScenePainter& /*painter*/, Row& row, std::size_t field) {
          row.field<std::int64_t>(field)[0] = scenes_[0]->id;
        });
    if (options.is_training ||
        (targets.caption && !targets.mask && !targets.boxes && !targets.keypoints))
      return;
    add({"original_size", DType::int64, {2}}, [](detail::ScenePainter& painter, Row& row,
                                                 std::size_t field) {
      std::ranges::copy(std::array{painter.original_size().height, painter.original_size().width},
                        row.field<std::int64_t>(field).begin());
    });
    add({"to_original", DType::float32, {3, 3}}, &detail::ScenePainter::write_way_back);
  }

  const Schema& fields() const noexcept { return fields_; }
  std::vector<std::string> stored_fields() const { return readers_[0].fields(); }

  void write(const Record& record, Row& row, Context& context) {
    const Identity& place = context.identity();
    Random& random = context.random();
    const std::uint64_t id =
        data_->holds_out_files ? place.file : (std::uint64_t{place.file} << 32U) + place.record;
    scenes_.assign(1, &readers_[0].read(record, static_cast<std::int64_t>(id)));
    if (mosaic_ != nullptr && random.chance(mosaic_->probability)) {
      try {
        add_other_tiles(random);
        paint(row, random);
        return;
      } catch (const DataError&) {
        // Another tile's fault is reported in that image's own turn, and this one's shows again.
        scenes_.resize(1);
      }
    }
    paint(row, random);
  }

 private:
  using Step = std::function<void(detail::ScenePainter&, Row&, std::size_t field)>;

  void add(Field field, Step step) {
    fields_.push_back(std::move(field));
    steps_.push_back(std::move(step));
  }

  template <class T>
  void add_of_each(const char* name, std::vector<std::int64_t> Scene::* values, double pad = 0) {
    add({.name = name, .dtype = dtype_of<T>(), .shape = {Field::varies}, .pad = pad},
        [this, values](detail::ScenePainter& painter, Row& row, std::size_t field) {
          auto out = row.field<T>(field, std::array<std::int64_t, 1>{std::ssize(painter.objects())})
                         .begin();
          for (const detail::Objects::Object& object : painter.objects()) {
            const std::vector<std::int64_t>& own = scenes_[object.tile]->*values;
            *out++ = static_cast<T>(own.empty() ? 0 : own[object.index]);
          }
        });
  }

  void add_objects(const Field& mask) {
    const Annotations& stored = data_->annotations;
    if (targets_.boxes) {
      add(detail::boxes_field("boxes"), &detail::ScenePainter::write_boxes);
      add_of_each<std::int64_t>("classes", &Scene::classes, -1);
      if (!stored.crowd.empty() && !options_->drops_crowds)
        add_of_each<bool>("crowd", &Scene::crowd);
      if (!stored.difficult.empty()) add_of_each<bool>("difficult", &Scene::difficult);
    }
    if (targets_.keypoints)
      add(detail::keypoints_field("keypoints", stored.joints),
          &detail::ScenePainter::write_keypoints);
    if (!targets_.instance_masks) return;
    add({"instance_masks",
         DType::uint8,
         {Field::varies, mask.shape[0], mask.shape[1]},
         FieldRole::mask},
        &detail::ScenePainter::write_instance_masks);
  }

  void add_other_tiles(Random& random) {
    const Catalog& images = *options_->mosaic_images;
    for (std::size_t tile = 1; tile < detail::mosaic_tiles; ++tile) {
      if (tile == readers_.size()) readers_.emplace_back(*data_, targets_);
      others_[tile] = stoker::detail::image_record(images, random.below(images.files().size()));
      scenes_.push_back(&readers_[tile].read(others_[tile], 0));
    }
  }

  void paint(Row& row, Random& random) {
    painter_.draw(scenes_, random, options_->drops_crowds);
    if (targets_.caption)
      caption_ = options_->is_training ? random.below(scenes_[0]->captions.size()) : 0;
    for (std::size_t field = 0; field < steps_.size(); ++field) steps_[field](painter_, row, field);
  }

  void write_caption(Row& row, std::size_t field) const {
    std::string_view text = scenes_[0]->captions[caption_];
    if (!stoker::detail::is_utf8(text)) throw DataError("the caption is not UTF-8");
    text = text.substr(0, text.find_last_not_of("\r\n") + 1);
    std::ranges::copy(
        text, row.field<char>(field, std::array<std::int64_t, 1>{std::ssize(text)}).begin());
  }

  const AnnotatedOptions* options_;
  Targets targets_;
  const DataInfo* data_;
  const Mosaic* mosaic_;
  detail::ScenePainter painter_;
  Schema fields_;
  std::vector<Step> steps_;
  std::deque<detail::SceneReader> readers_;

  std::array<Record, detail::mosaic_tiles> others_;
  std::vector<const Scene*> scenes_;
  std::size_t caption_ = 0;
};

class Annotated final : public Transform {
 public:
  Annotated(Recipe recipe, AnnotatedOptions options)
      : recipe_(std::move(recipe)), options_(std::move(options)) {}

  Schema fields(const DataInfo& data) const override {
    check(data);
    return make_writer(data)->fields();
  }

  RowWriter writer(const DataInfo& data) const override {
    return std::bind_front(&AnnotatedWriter::write, make_writer(data));
  }
  FieldNames reads(const DataInfo& data) const override {
    return make_writer(data)->stored_fields();
  }

 private:
  Targets targets_of(const DataInfo& data) const {
    return options_.targets.value_or(stored_targets(data));
  }

  std::shared_ptr<AnnotatedWriter> make_writer(const DataInfo& data) const {
    return std::make_shared<AnnotatedWriter>(recipe_, options_, targets_of(data), data);
  }

  void check(const DataInfo& data) const {
    if (!data.has(FieldRole::image))
      throw ConfigError(data.encoding->RecordParser::why_no_labelled_images(data));
    const Annotations& stored = data.annotations;
    const Targets targets = targets_of(data);
    const auto require = [&](bool is_wanted, bool is_there, std::string_view name) {
      if (!is_wanted || is_there) return;
      throw ConfigError(fmt::format(
          "no {0} was found beside the images, in the format {1}. {2}",
          name == "boxes" ? "box" : name, data.format,
          data.holds_out_files
              ? "docs/detect.md lists the layouts."
              : fmt::format("The records have {}. Name the field, as in --targets={}=FIELD.",
                            to_string(data.fields), name)));
    };
    require(targets.mask, !stored.mask.empty() || !stored.instance_masks.empty(), "mask");
    require(targets.boxes, !stored.boxes.empty(), "boxes");
    require(targets.keypoints, !stored.keypoints.empty(), "keypoints");
    require(targets.instance_masks, !stored.instance_masks.empty(), "instance_masks");
    require(targets.caption, !stored.caption.empty(), "caption");
    if (!targets.boxes && (targets.instance_masks || (targets.keypoints && !stored.boxes.empty())))
      throw ConfigError(
          "instance masks and key points go with their objects, so the targets need boxes too");
    const bool paints = targets.mask && stored.mask.empty();
    if (targets.mask && !paints) detail::check_masks_follow(stored);
    detail::check_objects_follow(recipe_, stored, targets.boxes || paints, targets.keypoints);
    if (detail::mosaic_of(recipe_) == nullptr) return;
    if (targets.caption) throw ConfigError("a caption cannot follow a mosaic of four images");
    const Catalog* images = options_.mosaic_images.get();
    if (images == nullptr || images->has_parts() || !stoker::detail::is_image_folder(*images)) {
      throw ConfigError(
          "a mosaic draws its other images from anywhere in the data, so it needs one folder of "
          "annotated images, and no shards and no mix");
    }
  }

  Recipe recipe_;
  AnnotatedOptions options_;
};

}  // namespace

Targets stored_targets(const DataInfo& data) {
  const Annotations& stored = data.annotations;
  return {.mask = !stored.mask.empty(),
          .boxes = !stored.boxes.empty(),
          .keypoints = !stored.keypoints.empty(),
          .caption = stored.mask.empty() && !stored.has_objects() && !stored.caption.empty()};
}

std::shared_ptr<const Transform> annotated(Recipe recipe, AnnotatedOptions options) {
  return std::make_shared<Annotated>(std::move(recipe), std::move(options));
}

}  // namespace stoker::image
