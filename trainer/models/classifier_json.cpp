#include "stoker/trainer/models/classifier_json.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "stoker/runtime/error.h"

namespace stoker {
namespace {

constexpr std::string_view classifier_kind = "image_classification";

}  // namespace

// A run that goes on may change what is in the notes, and nothing else.
std::string detail::classifier_json(const ClassifierOptions& options, std::string_view model_name) {
  using OrderedJson = nlohmann::ordered_json;
  OrderedJson notes = OrderedJson::object();
  if (!options.model_file.empty())
    notes["model_file"] = std::filesystem::absolute(options.model_file).string();
  if (options.flip) notes["flip"] = *options.flip;
  if (options.crop_pct != 0) notes["crop_pct"] = options.crop_pct;
  if (!options.background.empty()) notes["background"] = options.background;
  if (options.bits_in_use != 0) notes["bits_in_use"] = options.bits_in_use;
  if (options.split) {
    notes["split"] = {{"validation_split", options.split->validation_split},
                      {"split_by", options.split->split_by},
                      {"name", options.split->name},
                      {"files", options.split->files}};
  }
  OrderedJson json = {{"kind", classifier_kind},
                      {"model_name", model_name},
                      {"num_classes", options.num_classes},
                      {"channels", options.channels},
                      {"image_size", options.image_size},
                      {"preprocessing_name", options.preprocessing_name},
                      {"interpolation", options.interpolation},
                      {"resize", options.resize},
                      {"mean", options.mean},
                      {"std", options.std},
                      {"exif_orientation", options.exif_orientation},
                      {"labels_offset", options.labels_offset},
                      {"use_grayscale", options.use_grayscale},
                      {"class_names", options.class_names}};
  if (!notes.empty()) json["notes"] = notes;
  // Class names come from folders, whose names need not be UTF-8.
  return json.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

ClassifierOptions parse_classifier(std::string_view description) {
  using OrderedJson = nlohmann::ordered_json;
  try {
    const OrderedJson json = OrderedJson::parse(description);
    if (json.value("kind", "") != classifier_kind)
      throw ConfigError("the checkpoint is not a classifier's.");
    const OrderedJson notes = json.value("notes", OrderedJson::object());
    ClassifierOptions options{.model_name = json.at("model_name"),
                              .model_file = notes.value("model_file", ""),
                              .num_classes = json.at("num_classes"),
                              .channels = json.at("channels"),
                              .image_size = json.at("image_size"),
                              .preprocessing_name = json.at("preprocessing_name"),
                              .labels_offset = json.at("labels_offset"),
                              .class_names = json.at("class_names"),
                              .interpolation = json.value("interpolation", ""),
                              .exif_orientation = json.value("exif_orientation", false),
                              .use_grayscale = json.value("use_grayscale", false),
                              .resize = json.value("resize", ""),
                              .mean = json.value("mean", std::vector<double>()),
                              .std = json.value("std", std::vector<double>()),
                              .crop_pct = notes.value("crop_pct", 0.0),
                              .background = notes.value("background", ""),
                              .bits_in_use = notes.value("bits_in_use", 0)};
    if (notes.contains("flip")) options.flip = notes["flip"].get<bool>();
    if (notes.contains("split")) {
      const OrderedJson& split = notes["split"];
      options.split = RunSplit{.validation_split = split.at("validation_split"),
                               .split_by = split.at("split_by"),
                               .name = split.at("name"),
                               .files = split.at("files")};
    }
    return options;
  } catch (const OrderedJson::exception& error) {
    throw ConfigError(
        fmt::format("the checkpoint does not describe a classifier: {}", error.what()));
  }
}

}  // namespace stoker
