#include "stoker/pipeline/image/targets/survey.h"

#include <algorithm>
#include <functional>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/formats/annotations/usual_fields.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/image/detail/image_field.h"
#include "stoker/pipeline/image/detail/picture.h"
#include "stoker/pipeline/image/targets/mask_survey.h"
#include "stoker/pipeline/image/targets/scene_reader.h"
#include "stoker/pipeline/io/file.h"
#include "stoker/pipeline/io/patterns.h"

namespace stoker::image::detail {
namespace {

// The first records of some data. A folder's are taken from all over it.
class FirstRecords {
 public:
  FirstRecords(const Catalog& data, std::stop_token stop) : data_(&data), stop_(std::move(stop)) {}

  /// `look` returns whether it wants another. Bad records are passed over, for a run to report.
  void visit(const std::vector<std::string>& fields, std::size_t most,
             const std::function<bool(const Record&)>& look) const {
    const auto wants_more = [&](const auto& record) {
      stoker::detail::check_not_stopped(stop_);
      try {
        return look(record()) && --most > 0;
      } catch (const DataError&) {
        return --most > 0;
      }
    };
    if (stoker::detail::is_image_folder(*data_)) {
      const std::size_t count = data_->files().size();
      const std::size_t stride = std::max<std::size_t>(count / 16, 1);
      const std::size_t rounds = (count + stride - 1) / stride;
      for (std::size_t i = 0; i < stride * rounds; ++i) {
        const std::size_t index = (i % rounds * stride) + (i / rounds);
        if (index < count &&
            !wants_more([&] { return stoker::detail::image_record(*data_, index); }))
          return;
      }
      return;
    }
    const std::span<const Record> samples =
        data_->info().is_table ? std::span<const Record>() : data_->info().samples;
    for (const Record& sample : samples) {
      if (!wants_more([&] { return sample; })) return;
    }
    // To begin a command's output again would run it again.
    if (!samples.empty() && !std::ranges::all_of(data_->files(), stoker::detail::can_seek)) return;
    try {
      auto records = data_->read({.source = {.interleave = 1}, .fields = fields})
                         .flow.start({.on_error = OnError::skip, .max_errors = 16});
      for (std::size_t seen = 0;;) {
        stoker::detail::check_not_stopped(stop_);
        const auto next = records.next_for(std::chrono::milliseconds(50));
        if (next.ended ||
            (next.value && seen++ >= samples.size() && !wants_more([&] { return *next.value; })))
          return;
      }
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a run reports it in its turn.
    }
  }

  /// The same, with the values of some fields that hold an image.
  void visit_images(const std::vector<std::string>& fields, std::size_t most,
                    const std::function<bool(std::span<const Value>)>& look) const {
    Schema wanted;
    for (const std::string& name : fields)
      wanted.push_back({.name = name,
                        .dtype = DType::string,
                        .shape = {Field::varies},
                        .role = FieldRole::image,
                        .is_optional = true});
    const std::unique_ptr<FieldReader> reader =
        data_->info().encoding->reader(data_->info(), wanted);
    std::vector<Value> values(wanted.size());
    visit(fields, most, [&](const Record& record) {
      reader->read(record, values);
      return look(values);
    });
  }

 private:
  const Catalog* data_;
  std::stop_token stop_;
};

std::vector<std::string> possible_images(const DataInfo& info) {
  std::vector<std::string> candidates;
  for (const Field& field : info.fields) {
    const bool is_file =
        field.dtype == DType::string && field.shape.size() == 1 && field.role != FieldRole::text;
    const bool may_be_image = info.is_table || field.role == FieldRole::image ||
                              stoker::detail::has_mask_name(field.name) || field.name == "image" ||
                              field.name == "image/encoded";
    if (is_file && may_be_image && !field.name.ends_with("/format") &&
        !field.name.starts_with("image/object/"))
      candidates.push_back(field.name);
  }
  return candidates;
}

// A tar's .png is its image by default.
bool has_image_beside_mask(const DataInfo& info) {
  const std::string& mask = info.annotations.mask;
  return info.has(FieldRole::image) && info.image_field != mask &&
         (!info.image_field.empty() || mask != "png");
}

// Where the records have two images, one may be the other's mask.
void find_mask_field(DataInfo& info, const FirstRecords& first, bool is_image_named) {
  const std::vector<std::string> candidates = possible_images(info);
  if (candidates.size() < 2) return;
  std::vector<std::string> pictures;
  std::string& mask = info.annotations.mask;
  first.visit_images(candidates, 1, [&](std::span<const Value> values) {
    std::vector<std::string> unnamed;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::string& name = candidates[i];
      if (values[i].strings.size() != 1 || !is_image(pixels_of(values[i]).bytes) || name == mask)
        continue;
      const bool may_be_mask = mask.empty() && (!is_image_named || name != info.image_field);
      if (may_be_mask && stoker::detail::has_mask_name(name)) {
        mask = name;
      } else {
        pictures.push_back(name);
        if (may_be_mask && looks_like_mask(pixels_of(values[i]))) unnamed.push_back(name);
      }
    }
    if (mask.empty() && !unnamed.empty() && unnamed.size() < pictures.size())
      std::erase(pictures, mask = unnamed[0]);
    return false;
  });

  if (!mask.empty() && pictures.size() == 1 && !is_image_named && !has_image_beside_mask(info))
    info.image_field = pictures[0];
}

void survey_masks(Annotations& annotations, const FirstRecords& first) {
  MaskSurvey survey;
  first.visit_images({annotations.mask}, 256, [&](std::span<const Value> values) {
    if (values[0].found) survey.add(pixels_of(values[0]));
    return !survey.has_seen_enough();
  });
  survey.conclude(annotations);
}

// Which readings the boxes so far allow.
struct BoxSurvey {
  void add(const Scene& scene, Size image) {
    const auto fits = [&](std::size_t at, BoxFormat format) {
      const Box box = stored_box(&scene.boxes[at], format, /*are_shares=*/false, image);
      return box.width() >= 0 && box.height() >= 0 && box.right <= (image.width * 1.02) + 1 &&
             box.bottom <= (image.height * 1.02) + 1;
    };
    for (std::size_t at = 0; at + 4 <= scene.boxes.size(); at += 4, ++boxes) {
      against_corners += fits(at, BoxFormat::xyxy) ? 0 : 1;
      against_sizes += fits(at, BoxFormat::xywh) ? 0 : 1;
      are_shares &= std::ranges::max(std::span(scene.boxes).subspan(at, 4)) <= 1.05;
    }
  }

  // A real data set has a few boxes that fit no reading.
  BoxFormat format() const {
    if (are_shares) return BoxFormat::unknown;
    if (against_sizes > 4 * against_corners) return BoxFormat::xyxy;
    return against_corners > 4 * against_sizes ? BoxFormat::xywh : BoxFormat::unknown;
  }

  std::size_t boxes = 0;
  std::size_t against_corners = 0;
  std::size_t against_sizes = 0;
  bool are_shares = true;
};

void count_joints(const Scene& scene, Annotations& annotations) {
  if (annotations.joints > 0 || scene.keypoints.empty()) return;
  const std::size_t numbers = scene.keypoints.size() / scene.objects();
  bool has_visibility = numbers % 3 == 0 && annotations.keypoints.size() != 2;
  for (std::size_t at = 2; at < scene.keypoints.size(); at += 3)
    has_visibility &= scene.keypoints[at] >= 0 && scene.keypoints[at] <= 2;
  annotations.has_visibility = has_visibility;
  annotations.joints = static_cast<std::int64_t>(numbers / (has_visibility ? 3 : 2));
}

void survey_objects(DataInfo& info, const FirstRecords& first) {
  Annotations& annotations = info.annotations;
  const bool asks_format =
      !annotations.boxes.empty() && annotations.box_format == BoxFormat::unknown;
  const auto asks_joints = [&] {
    return !annotations.keypoints.empty() && annotations.joints == 0;
  };
  if (!asks_format && !asks_joints()) return;
  DataInfo bare = info;
  bare.annotations.classes.clear();
  SceneReader reader(bare, {.boxes = true, .keypoints = true});
  Picture picture({});
  BoxSurvey survey;
  first.visit(reader.fields(), 256, [&](const Record& record) {
    const Scene& scene = reader.read(record, 0);
    count_joints(scene, annotations);
    picture.open(scene.image);
    if (picture.orientation() == 1) survey.add(scene, picture.size());
    const bool is_settled =
        survey.format() != BoxFormat::unknown && survey.against_corners + survey.against_sizes >= 8;
    return asks_joints() || (asks_format && !is_settled);
  });
  if (!asks_format) return;
  const std::string& name = annotations.boxes[0];
  annotations.box_format = survey.format();
  // Stoker's own name says the corners, as torchvision's does.
  const bool has_own_name = name.substr(name.find_last_of("./") + 1) == "boxes" &&
                            (!survey.are_shares || survey.boxes == 0);
  if (annotations.box_format == BoxFormat::unknown && has_own_name && survey.against_corners == 0)
    annotations.box_format = BoxFormat::xyxy;
  if (annotations.box_format != BoxFormat::unknown) return;
  annotations.box_doubt = fmt::format(
      "the first boxes in '{0}' do not tell how they are stored. Pass --box_format={1}xyxy for two "
      "corners, {1}xywh for a corner and a size, {1}cxcywh for a centre and a size, or {1}yxyx as "
      "in TensorFlow.",
      name, survey.are_shares && survey.boxes > 0 ? "rel_" : "");
}

}  // namespace

void survey_annotations(const Catalog& data, const OpenOptions& options) {
  DataInfo& info = stoker::detail::CatalogAccess::info(data);
  Annotations& annotations = info.annotations;
  const AnnotationOptions& given = options.annotations;
  const stoker::detail::TargetList named = stoker::detail::parse_targets(given.targets);
  const FirstRecords first(data, options.stop);
  const bool is_folder = stoker::detail::is_image_folder(data);
  const bool has_named_fields =
      info.is_table || info.encoding == Encoding::example || info.encoding == Encoding::webdataset;
  if (named.contains("none") || !has_named_fields) return;
  if (!is_folder || info.format == "image_folder") {
    annotations = stoker::detail::usual_annotations(info.fields, named);
    if (!is_folder) find_mask_field(info, first, !options.image_field.empty());
    if (!info.has(FieldRole::image) && annotations.mask.empty()) annotations = {};
    // One object's class is no label of its image.
    if (!annotations.classes.empty() && info.label_field == annotations.classes)
      info.label_field.clear();
    if (!given.box_format.empty()) stoker::detail::set_box_format(given.box_format, annotations);
  } else if (!given.box_format.empty()) {
    throw ConfigError(fmt::format(
        "box_format has no use with the format {}, which has its own. Leave it out.", info.format));
  }
  annotations.are_upright = given.are_upright;
  if (!given.flip_joints.empty()) annotations.flip_joints = given.flip_joints;
  stoker::detail::check_flip_joints(annotations.flip_joints);
  if (!given.mask_values.empty()) {
    annotations.mask_reading = stoker::detail::parse_mask_values(given.mask_values);
  } else if (!annotations.mask.empty()) {
    survey_masks(annotations, first);
  }
  if (info.has(FieldRole::image)) survey_objects(info, first);
}

}  // namespace stoker::image::detail
