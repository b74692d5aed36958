#include "stoker/pipeline/layout/annotated/coco_file.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <numeric>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/annotations/outline.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/annotated/coco_annotations.h"
#include "stoker/pipeline/layout/annotated/json_lists.h"
#include "stoker/pipeline/layout/annotated/site.h"
#include "stoker/runtime/sources.h"

namespace stoker::detail {
namespace {

// Says which file a failure is of.
template <class Action>
void in_coco_file(const std::string& path, const Action& action) {
  try {
    action();
  } catch (const simdjson::simdjson_error& error) {
    throw DataError(
        {.file = path},
        fmt::format("this is not COCO's JSON, in UTF-8 and with no NaN: {}", error.what()));
  } catch (const DataError& error) {
    throw DataError({.file = path}, error.what());
  }
}

// Calls `visit` with the objects of one list, until it returns false.
template <class Visit>
void visit_list(const std::string& path, std::string_view name, const std::stop_token& stop,
                const Visit& visit) {
  simdjson::dom::parser parser;
  in_coco_file(path, [&] {
    visit_json_lists(path, stop, [&](std::string_view list, const std::string& objects) {
      bool goes_on = true;
      if (list != name) return goes_on;
      for (const CocoValue object : simdjson::dom::array(parser.parse(objects)))
        goes_on = goes_on && visit(object);
      return goes_on;
    });
  });
}

std::string file_name_in(CocoValue image) {
  std::string_view name;
  if (image["file_name"].get(name) != simdjson::SUCCESS &&
      image["coco_url"].get(name) != simdjson::SUCCESS)
    throw DataError("an image has no file_name");
  std::string path(name);
  std::ranges::replace(path, '\\', '/');
  return path;
}

struct Category {
  std::string name;
  std::vector<std::string> joints;
};

void add_category(CocoValue object, std::map<std::int64_t, Category>& all) {
  Category& category = all[json_id(object["id"])];
  const CocoValue name = object["name"];
  category = {name.is_string() ? std::string(std::string_view(name)) : simdjson::minify(name)};
  simdjson::dom::array joints;
  if (object["keypoints"].get(joints) != simdjson::SUCCESS) return;
  for (const CocoValue joint : joints)
    category.joints.push_back(lower_case(joint.is_string() ? std::string_view(joint) : ""));
}

// By the words left and right. Empty if the names do not tell.
std::vector<std::int64_t> mirrored_joints(const std::vector<std::string>& names) {
  std::vector<std::int64_t> mirrored(names.size(), -1);
  for (std::int64_t i = 0; i < std::ssize(names); ++i) {
    std::string other = names[i];
    if (const std::size_t at = other.find("left"); at != std::string::npos) {
      other.replace(at, 4, "right");
    } else if (other.starts_with("l_") || other.ends_with("_l")) {
      (other.starts_with("l_") ? other.front() : other.back()) = 'r';
    }
    const std::int64_t partner = std::ranges::find(names, other) - names.begin();
    if (partner == std::ssize(names)) return {};
    if (other != names[i]) mirrored[mirrored[i] = partner] = i;
  }
  if (std::ranges::count(mirrored, -1) == std::ssize(names)) return {};
  for (std::int64_t i = 0; i < std::ssize(names); ++i)
    mirrored[i] = mirrored[i] < 0 ? i : mirrored[i];
  return mirrored;
}

// The lists may come in any order, so images and classes are known by their ids until the end.
class CocoReader {
 public:
  void add(std::string_view list, const std::string& objects) {
    if (list == "annotations") {
      waiting_.push_back(objects);
      if (waiting_.size() == pieces_at_once) add_waiting();
    } else if (list == "categories" || list == "images") {
      for (const CocoValue object : simdjson::dom::array(parser_.parse(objects)))
        list == "images" ? add_image(object) : add_category(object, categories_);
    }
  }

  /// Annotations are most of a file, so all the cores parse them.
  void add_waiting() {
    const std::vector<std::string> pieces = std::exchange(waiting_, {});
    if (pieces.size() == 1) add_annotations(parse_coco_annotations(pieces[0]));
    if (pieces.size() <= 1) return;
    std::vector<std::size_t> places(pieces.size());
    std::iota(places.begin(), places.end(), 0);
    const auto parse = [&](std::size_t place) {
      return std::make_shared<CocoAnnotations>(parse_coco_annotations(pieces[place]));
    };
    for (const std::shared_ptr<CocoAnnotations>& some :
         from_values(std::move(places)).map(parse).start())
      add_annotations(std::move(*some));
  }

  AnnotatedImages finish(std::vector<std::string> known) && {
    all_.has_crowds = all_.has_boxes |= !has_annotations_ && !categories_.empty();
    all_.class_names = std::move(known);
    const std::unordered_map<std::int64_t, std::int64_t> labels = number_classes();
    all_.images.reserve(listed_.size());
    for (const std::int64_t id : listed_) {
      AnnotatedImage& image = all_.images.emplace_back(std::move(images_.extract(id).mapped()));
      image.id = id < 0 ? std::ssize(all_.images) - 1 : id;
      for (AnnotatedObject& object : image.objects) finish(object, labels, image);
    }
    if (!images_.empty()) {
      all_.annotations.warnings.push_back(
          fmt::format("Images that have annotations, and are missing from the list of images: {}.",
                      images_.size()));
    }
    return std::move(all_);
  }

 private:
  static constexpr std::size_t pieces_at_once = 32;

  void add_annotations(CocoAnnotations some) {
    if (some.failure) std::rethrow_exception(some.failure);
    for (CocoAnnotation& one : some.all) {
      has_annotations_ = true;
      AnnotatedImage& image = images_[one.image_id];
      all_.has_boxes |=
          one.object && (!std::isnan(one.object->box[0]) || !one.object->outline.empty());
      all_.has_boxes |= one.has_bbox && !one.problem.empty();
      all_.has_captions |= one.caption.has_value();
      if (one.object) image.objects.push_back(std::move(*one.object));
      if (one.caption) image.captions.push_back(std::move(*one.caption));
      if (!one.problem.empty())
        image.problem = "one of its annotations cannot be read: " + one.problem;
    }
  }

  void add_image(CocoValue object) {
    const std::int64_t id = json_id(object["id"]);
    AnnotatedImage& image = images_[id];
    if (!image.image.path.empty())
      throw DataError(
          fmt::format("two images have the id {}", simdjson::minify(object["id"].value())));
    image.image.path = file_name_in(object);
    if (image.image.path.empty()) throw DataError("an image has an empty file_name");
    for (std::size_t axis = 0; const char* key : {"height", "width"}) {
      CocoValue side;
      const bool is_stated = object[key].get(side) == simdjson::SUCCESS && !side.is_null();
      image.size[axis++] = is_stated ? static_cast<std::int64_t>(json_number(side)) : 0;
    }
    listed_.push_back(id);
  }

  std::unordered_map<std::int64_t, std::int64_t> number_classes() {
    std::unordered_map<std::int64_t, std::int64_t> labels;
    std::map<std::string, std::int64_t> known;
    for (const std::string& name : all_.class_names) known.emplace(name, std::ssize(known));
    Annotations& annotations = all_.annotations;
    annotations.category_ids.assign(all_.class_names.size(), -1);
    std::vector<std::vector<std::int64_t>> mirrors;
    for (const auto& [id, category] : categories_) {
      // A file may have one name twice, and then each keeps its place.
      const std::size_t place = labels.size();
      const bool stays =
          place < annotations.category_ids.size() && all_.class_names[place] == category.name;
      const auto found = known.find(category.name);
      auto label = static_cast<std::int64_t>(place);
      if (!stays) label = found != known.end() ? found->second : std::ssize(all_.class_names);
      if (label == std::ssize(all_.class_names)) all_.class_names.push_back(category.name);
      annotations.category_ids.resize(all_.class_names.size());
      annotations.category_ids[labels[id] = label] = id;
      if (!category.joints.empty()) mirrors.push_back(mirrored_joints(category.joints));
    }
    if (!mirrors.empty() && std::ranges::count(mirrors, mirrors[0]) == std::ssize(mirrors))
      annotations.flip_joints = mirrors[0];
    return labels;
  }

  // An object with only an outline gets the box around that.
  static void finish(AnnotatedObject& object,
                     const std::unordered_map<std::int64_t, std::int64_t>& labels,
                     AnnotatedImage& image) {
    const auto label = labels.find(object.label);
    if (label == labels.end())
      image.problem = fmt::format("the class with the category_id {} is unknown", object.label);
    object.label = label == labels.end() ? 0 : label->second;
    if (!std::isnan(object.box[0])) return;
    const auto [height, width] = image.size;
    std::vector<PixelRun> runs;
    try {
      if (object.outline.empty() || std::min(height, width) < 1 ||
          std::max(height, width) > 1 << 20)
        throw DataError("an object has no bbox");
      trace_outline(object.outline, static_cast<int>(height), static_cast<int>(width), runs);
    } catch (const DataError& error) {
      image.problem = error.what();
      runs.clear();
    }
    std::array<std::int64_t, 4> box{width, height, 0, 0};
    for (const auto [begin, end] : runs) {
      if (begin == end) continue;
      const bool wraps = begin / height != (end - 1) / height;
      box = {std::min(box[0], begin / height), std::min(box[1], wraps ? 0 : begin % height),
             std::max(box[2], ((end - 1) / height) + 1),
             std::max(box[3], wraps ? height : ((end - 1) % height) + 1)};
    }
    for (std::size_t i = 0; i < box.size(); ++i)
      object.box[i] = box[2] == 0 ? 0 : static_cast<float>(box[i]);
  }

  AnnotatedImages all_;
  std::unordered_map<std::int64_t, AnnotatedImage> images_;
  std::vector<std::int64_t> listed_;
  std::map<std::int64_t, Category> categories_;
  bool has_annotations_ = false;
  simdjson::dom::parser parser_;
  std::vector<std::string> waiting_;
};

}  // namespace

bool is_coco_file(const std::string& path) {
  std::string head = head_of(path, 1U << 18U);
  std::erase(head, '\0');  // UTF-16 is then refused for what it is.
  const auto has = [&](std::initializer_list<std::string_view> texts) {
    return std::ranges::any_of(
        texts, [&](std::string_view text) { return head.find(text) != std::string::npos; });
  };
  const std::size_t start = head.find_first_not_of("\xef\xbb\xbf\xff\xfe \t\r\n");
  return start != std::string::npos && head[start] == '{' && !has({"}\n{", "}\r\n{"}) &&
         has({"\"images\"", "\"annotations\"", "\"categories\""}) &&
         has({"\"file_name\"", "\"image_id\"", "\"coco_url\"", "\"supercategory\""});
}

std::vector<std::string> first_coco_images(const std::string& path, const std::stop_token& stop) {
  constexpr std::size_t enough = 16;
  std::vector<std::string> names;
  visit_list(path, "images", stop, [&](CocoValue image) {
    names.push_back(file_name_in(image));
    return names.size() < enough;
  });
  return names;
}

std::vector<std::string> coco_class_names(const std::string& path, const std::stop_token& stop) {
  std::map<std::int64_t, Category> categories;
  visit_list(path, "categories", stop, [&](CocoValue category) {
    add_category(category, categories);
    return true;
  });
  std::vector<std::string> names;
  names.reserve(categories.size());
  for (auto& [id, category] : categories) names.push_back(std::move(category.name));
  return names;
}

AnnotatedImages read_coco_file(const std::string& path, std::vector<std::string> known,
                               const std::stop_token& stop) {
  CocoReader reader;
  in_coco_file(path, [&] {
    visit_json_lists(path, stop, [&](std::string_view list, const std::string& objects) {
      reader.add(list, objects);
      return true;
    });
    reader.add_waiting();
  });
  return std::move(reader).finish(std::move(known));
}

}  // namespace stoker::detail
