// YOLO: a text file for each image, and perhaps a YAML file that names the splits and the classes.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "stoker/pipeline/formats/annotations/outline.h"
#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/annotated/layouts.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

struct YoloSettings {
  std::string path;
  /// Where the splits' paths start from, as it is written.
  std::string root;
  std::vector<std::string> names;
  std::vector<ListedSplit> splits;
  std::size_t joints = 0;
  std::size_t numbers_of_joint = 0;
  std::vector<std::int64_t> flip_joints;
};

std::vector<std::string> names_in(const YAML::Node& node, const std::string& path) {
  if (!node.IsMap()) return node.as<std::vector<std::string>>();
  std::vector<std::string> names;
  for (const auto& entry : node) {
    const auto label = entry.first.as<std::int64_t>();
    if (label < 0 || label > most_unnamed_classes)
      throw ConfigError(fmt::format("{} has a class with the number {}", path, label));
    while (std::ssize(names) <= label) names.push_back(std::to_string(names.size()));
    names[label] = entry.second.as<std::string>();
  }
  return names;
}

// Its `path` is empty for a YAML file that is about something else.
YoloSettings read_yolo_settings(const std::string& path) {
  if (head_of(path, 1U << 16U).find("names:") == std::string::npos) return {};
  try {
    const YAML::Node file = YAML::Load(read_text_file(path));
    if (!file.IsMap() || !file["names"]) return {};
    YoloSettings settings{path, file["path"].as<std::string>(""), names_in(file["names"], path)};
    for (const char* name : {"train", "val", "valid", "test"}) {
      const YAML::Node entry = file[name];
      if (!entry || entry.IsNull()) continue;
      settings.splits.push_back({name, entry.IsSequence() ? entry.as<std::vector<std::string>>()
                                                          : std::vector{entry.as<std::string>()}});
    }
    if (file["kpt_shape"]) {
      settings.joints = file["kpt_shape"][0].as<std::uint16_t>();
      settings.numbers_of_joint = std::clamp(file["kpt_shape"][1].as<int>(), 2, 3);
    }
    if (file["flip_idx"]) settings.flip_joints = file["flip_idx"].as<std::vector<std::int64_t>>();
    return settings;
  } catch (const YAML::Exception& error) {
    throw ConfigError(fmt::format("{}, line {}: this is not YOLO's YAML: {}", path,
                                  std::max(error.mark.line, 0) + 1, error.msg));
  }
}

// Such paths are often those of the machine that wrote them, so the longest ending that exists
// within the data set counts. Empty if none does.
std::string located(std::string written, const std::string& folder) {
  std::ranges::replace(written, '\\', '/');
  const std::string normal = fs::path(written).lexically_normal();
  for (std::string_view rest = normal; !rest.empty();) {
    std::error_code absent;
    const std::string path = folder + std::string(rest == "." ? "" : rest);
    if (!rest.starts_with("..") && !rest.starts_with('/') && fs::exists(path, absent)) return path;
    rest.remove_prefix(std::min(rest.find('/'), rest.size() - 1) + 1);
  }
  return "";
}

void locate_splits(YoloSettings& settings) {
  const std::string folder = folder_of({settings.path});
  for (ListedSplit& split : settings.splits) {
    for (const std::string& written : std::exchange(split.members, {})) {
      const std::string path = located(fs::path(settings.root) / written, folder);
      if (path.empty()) continue;
      if (!path.ends_with(".txt")) {
        split.members.push_back(path.ends_with('/') ? path : path + "/");
        continue;
      }
      for (const std::string& line : lines_of_file(path)) {
        const std::string image = located(line, folder);
        split.members.push_back(image.empty() ? folder + line : image);
      }
    }
  }
}

// Empty unless the line is all numbers.
std::vector<double> numbers_in_line(std::string line) {
  const bool has_decimal_comma =
      line.find_first_of(" \t;") != std::string::npos && line.find(", ") == std::string::npos;
  std::ranges::replace(line, ',', has_decimal_comma ? '.' : ' ');
  std::vector<double> numbers;
  for (std::size_t at = 0; (at = line.find_first_not_of(" \t\r;", at)) != std::string::npos;) {
    const std::string_view word =
        std::string_view(line).substr(at, line.find_first_of(" \t\r;", at) - at);
    const std::optional<double> number = number_in<double>(word);
    if (!number || !(std::abs(*number) < 1e9)) return {};
    numbers.push_back(*number);
    at += word.size();
  }
  return numbers;
}

bool is_yolo_file(const std::string& path) {
  std::string head = head_of(path, 1U << 16U);
  head.erase(0, head.find_first_not_of("\xef\xbb\xbf \t\r\n"));
  const std::vector<double> numbers = numbers_in_line(head.substr(0, head.find('\n')));
  return numbers.size() >= 5 && numbers[0] == std::trunc(numbers[0]) &&
         std::ranges::max(std::span(numbers).subspan(1, 4)) < 1.5;
}

AnnotatedObject yolo_object(std::span<const double> line, const YoloSettings& settings) {
  const std::size_t with_joints = 5 + (settings.joints * settings.numbers_of_joint);
  const bool is_polygon = settings.joints == 0 && line.size() >= 7 && line.size() % 2 == 1;
  if (line.size() != 5 && line.size() != with_joints && !is_polygon) {
    throw DataError(
        "it should be a class, and then a box's four numbers or a polygon's corners. Key points "
        "need a kpt_shape in the YAML file");
  }
  AnnotatedObject object{.label = static_cast<std::int64_t>(line[0])};
  if (line[0] != std::trunc(line[0]) || object.label < 0 ||
      (!settings.names.empty() && object.label >= std::ssize(settings.names)))
    throw DataError(fmt::format("the class {} is unknown", line[0]));
  const std::span<const double> rest = line.subspan(1);
  if (std::ranges::max(is_polygon ? rest : rest.first(4)) > 2)
    throw DataError("its numbers should be shares of the image, from 0 to 1, and not pixels");
  std::array box{rest[0] - (rest[2] / 2), rest[1] - (rest[3] / 2), rest[0] + (rest[2] / 2),
                 rest[1] + (rest[3] / 2)};
  if (is_polygon) {
    object.outline = outline_of_shares(rest);
    box = {rest[0], rest[1], rest[0], rest[1]};
    for (std::size_t i = 2; i < rest.size(); ++i) {
      box[i % 2] = std::min(box[i % 2], rest[i]);
      box[2 + (i % 2)] = std::max(box[2 + (i % 2)], rest[i]);
    }
  }
  std::ranges::transform(box, object.box.begin(),
                         [](double side) { return static_cast<float>(side); });
  for (std::size_t at = 4; !is_polygon && at < rest.size(); at += settings.numbers_of_joint) {
    const bool is_placed = rest[at] > 0 || rest[at + 1] > 0;
    const double unstated = is_placed ? 2 : 0;
    for (const double number :
         {rest[at], rest[at + 1], settings.numbers_of_joint == 3 ? rest[at + 2] : unstated})
      object.keypoints.push_back(static_cast<float>(number));
  }
  return object;
}

void read_yolo(const DataFile& file, const YoloSettings& settings, AnnotatedImage& image) {
  try {
    for (const std::string& line : lines_of_file(file.path)) {
      try {
        image.objects.push_back(yolo_object(numbers_in_line(line), settings));
      } catch (const DataError& error) {
        image.problem = fmt::format("in {}, at '{:.40}': {}", file.path, line, error.what());
        return;
      }
    }
  } catch (const ConfigError& error) {
    image.problem = error.what();
  }
}

AnnotatedImages find_yolo_by(Site& site, YoloSettings settings) {
  locate_splits(settings);
  if (settings.names.empty() || !site.options().labels_file.empty()) {
    settings.names =
        site.listed_classes({".names", "/classes.txt", "_darknet.labels", "/labels.txt"});
  } else {
    site.search().layout().labels_files.push_back(settings.path);
  }
  PairedImages images(site, [&](const DataFile& file) { return !is_named_as_mask(file.path); });
  const PairedImages::Partners files = images.pair_with([](const DataFile& file) {
    const std::string_view stem = stem_of(file.path);
    const bool is_list =
        stem == "classes" || (stem.find_first_of("_-0123456789") == std::string_view::npos &&
                              split_of_folder(stem).is_plain());
    return lower_case_extension(file.path) == ".txt" && !is_clutter(file_name(file)) && !is_list;
  });
  if (files.empty()) return {};
  PairedImages::Chosen chosen = images.choose(files, settings.splits);
  if (settings.path.empty() && site.has_class_folders(chosen.images)) return {};
  for (std::size_t i = 0; i < chosen.images.size(); ++i) {
    check_not_stopped(site.options().stop);
    if (chosen.places[i] && files[*chosen.places[i]] != nullptr)
      read_yolo(*files[*chosen.places[i]], settings, chosen.images[i]);
  }
  return {.images = std::move(chosen.images),
          .class_names = std::move(settings.names),
          .annotations = {.are_shares = true,
                          .joints = static_cast<std::int64_t>(settings.joints),
                          .flip_joints = std::move(settings.flip_joints),
                          .warnings = images.warnings()},
          .has_boxes = true};
}

}  // namespace

AnnotatedImages find_yolo(Site& site) {
  if (site.names_a_file()) {
    YoloSettings settings =
        site.named().ends_with(".json") ? YoloSettings() : read_yolo_settings(site.named());
    if (settings.path.empty()) return {};
    // The file may lie apart from its data.
    const std::string root =
        (fs::path(folder_of({settings.path})) / settings.root / "").lexically_normal();
    std::error_code absent;
    const bool is_apart = (root.starts_with("..") || root.starts_with('/')) &&
                          !root.starts_with(site.base()) && fs::is_directory(root, absent);
    if (!is_apart) return find_yolo_by(site, std::move(settings));
    settings.path = root + std::string(last_name(settings.path));
    settings.root.clear();
    Site apart(root, settings.path, site.named(), site.options());
    AnnotatedImages all = find_yolo_by(apart, std::move(settings));
    site.search().layout() = apart.search().layout();
    return all;
  }
  if (site.options().format.empty() &&
      std::ranges::none_of(site.glimpsed({".txt"}), is_yolo_file) &&
      site.glimpsed({"/data.yaml"}).empty())
    return {};
  YoloSettings settings;
  for (const std::string& path : site.glimpsed({"/data.yaml", ".yaml", ".yml"})) {
    if (settings.path.empty()) settings = read_yolo_settings(path);
  }
  return find_yolo_by(site, std::move(settings));
}

}  // namespace stoker::detail
