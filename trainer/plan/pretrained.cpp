#include "stoker/trainer/plan/pretrained.h"

#include <string>
#include <system_error>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/trainer/checkpoint/checkpoint_files.h"
#include "stoker/trainer/models/table.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

// torchvision's weights for some of Slim's models were not trained on Slim's recipes.
std::string torchvision_recipe(const std::string& model_name) {
  const Architecture& architecture = find_architecture(model_name);
  const bool differs_from_slims =
      architecture.build == build_mobilenet_v2 || architecture.preprocessing_name == "vgg";
  return std::string(differs_from_slims ? "imagenet" : architecture.preprocessing_name);
}

// timm lists them, and transformers has an object whose keys are the labels.
std::vector<std::string> names_in_config(const nlohmann::json& config) {
  for (const char* key : {"label_names", "labels", "id2label"}) {
    const auto found = config.find(key);
    if (found == config.end() || found->is_null()) continue;
    if (found->is_array()) return *found;
    std::vector<std::string> names;
    while (names.size() < found->size()) names.push_back(found->at(std::to_string(names.size())));
    return names;
  }
  return {};
}

[[noreturn]] void refuse_config(const fs::path& file, const std::string& wish,
                                std::string_view flag) {
  throw ConfigError(fmt::format("{} asks for {}, which Stoker lacks. Choose the nearest with {}.",
                                file.string(), wish, flag));
}

// What is missing has timm's default.
void read_timm_input(const nlohmann::json& input, const fs::path& file, const InputOptions& given,
                     ClassifierOptions& model) {
  const auto [channels, height, width] = input.at("input_size").get<std::array<int, 3>>();
  if (height != width && given.image_size == 0)
    refuse_config(file, fmt::format("images of {} x {}", height, width), "--image_size");
  model.preprocessing_name = "imagenet";
  model.image_size = height;
  model.use_grayscale = channels == 1;
  model.mean = input.value("mean", std::vector<double>());
  model.std = input.value("std", std::vector<double>());
  model.crop_pct = input.value("crop_pct", 0.875);
  model.interpolation = input.value("interpolation", "bicubic");
  if (model.interpolation != "bilinear" && model.interpolation != "bicubic" &&
      given.interpolation.empty()) {
    refuse_config(file, "the interpolation " + model.interpolation, "--interpolation");
  }
  const std::string crop_mode = input.value("crop_mode", "center");
  if (crop_mode == "squash") {
    model.resize = "stretch";
  } else if (crop_mode != "center" && given.resize.empty()) {
    refuse_config(file, "the crop_mode " + crop_mode, "--resize=stretch");
  }
}

void read_config(const fs::path& file, const InputOptions& given, ClassifierOptions& model) {
  try {
    const auto config = nlohmann::json::parse(read_text_file(file));
    // Early versions of timm wrote these keys at the top.
    const nlohmann::json input = config.value("pretrained_cfg", config);
    if (input.contains("input_size")) read_timm_input(input, file, given, model);
    model.class_names = names_in_config(config);
    if (model.class_names.empty()) model.class_names = names_in_config(input);
  } catch (const nlohmann::json::exception& error) {
    throw ConfigError(fmt::format("{} is not a model's configuration: {}. Fetch it again.",
                                  file.string(), error.what()));
  }
}

}  // namespace

void describe_pretrained(const fs::path& weights, const InputOptions& given,
                         ClassifierOptions& model) {
  if (given.dataset_dir.empty()) model.preprocessing_name = torchvision_recipe(model.model_name);
  fs::path source = fs::path(weights).replace_filename("config.json");
  if (std::error_code unreadable; fs::exists(source, unreadable)) {
    read_config(source, given, model);
  } else if (const std::string name = hub_name_of(weights); !name.empty()) {
    throw ConfigError(
        fmt::format("{0} has no config.json here, which says what input its weights expect. Fetch "
                    "it with `hf download {0} config.json model.safetensors`.",
                    name));
  }
  if (std::vector<std::string> names = class_names_beside(weights); !names.empty()) {
    model.class_names = std::move(names);
    source.replace_filename("labels.txt");
  }
  if (model.class_names.empty()) return;
  if (model.num_classes == 0) model.num_classes = std::ssize(model.class_names);
  if (std::ssize(model.class_names) == model.num_classes) return;
  throw ConfigError(fmt::format(
      "{} names {} classes, and the weights beside it have {}. Name each, or move the file.",
      source.string(), model.class_names.size(), model.num_classes));
}

}  // namespace stoker::detail
