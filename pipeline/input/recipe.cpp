#include "stoker/pipeline/input/recipe.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/image/detail/kinds.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/image/detail/policies.h"
#include "stoker/pipeline/input/slim_datasets.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

using Operations = std::vector<image::Operation>;
using image::detail::OneOf;

// A setting's name, and whether it is set.
using NamedSetting = std::pair<std::string_view, bool>;

void refuse_any_set(std::initializer_list<NamedSetting> settings, std::string_view reason) {
  for (const auto& [name, set] : settings) {
    if (set) throw ConfigError(fmt::format("{} {}. Leave it out.", name, reason));
  }
}

template <class... Steps>
auto find_step(Operations& operations) {
  return std::ranges::find_if(operations, [](const image::Operation& operation) {
    return (std::holds_alternative<Steps>(operation) || ...);
  });
}

void check_choice(std::string_view setting, const std::string& choice,
                  const std::vector<std::string>& known) {
  if (!choice.empty() && std::ranges::find(known, choice) == known.end()) {
    throw_unknown_name(setting, choice, known);
  }
}

void check_range(std::string_view setting, double value, double high) {
  if (value >= 0 && value <= high) return;
  throw ConfigError(fmt::format("{} must be from 0 to {}, not {}", setting, high, value));
}

void check_channel_values(std::string_view setting, const std::vector<double>& values, double low) {
  if (values.size() == 2 || values.size() > 3) {
    throw ConfigError(
        fmt::format("{} has {} numbers. Give one, or one each for red, green and blue.", setting,
                    values.size()));
  }
  for (const double value : values) {
    if (value >= low && value <= 1) continue;
    throw ConfigError(
        fmt::format("{} must be {} 0 and at most 1, not {}. It is for pixels of 0 to 1, as in "
                    "torchvision, so divide a number for 0 to 255 by 255.",
                    setting, low > 0 ? "above" : "at least", value));
  }
}

// Also when not training, so that a mistake shows in whichever command comes first.
void check_settings(const InputOptions& options) {
  check_choice("interpolation", options.interpolation, {"bilinear", "bicubic"});
  check_choice("auto_augment", options.auto_augment, {"rand_augment", "trivial_augment"});
  check_range("ra_num_ops", options.ra_num_ops, 100);
  check_range("ra_magnitude", options.ra_magnitude, image::detail::max_magnitude);
  check_range("color_jitter", options.color_jitter, 10);
  check_range("random_erasing", options.random_erasing, 1);
  check_choice("resize", options.resize, {"stretch", "shrink", "none"});
  check_range("crop_pct", options.crop_pct, 1);
  check_channel_values("mean", options.mean, 0);
  check_channel_values("std", options.std, 1e-6);
  const image::RandAugment usual;
  if (options.auto_augment != "rand_augment") {
    refuse_any_set({{"ra_num_ops", options.ra_num_ops != usual.num_ops},
                    {"ra_magnitude", options.ra_magnitude != usual.magnitude}},
                   "has no use without auto_augment=rand_augment");
  }
}

void check_use_with(const DataInfo& data, const InputOptions& options) {
  if (options.preprocessing_name == "none") {
    refuse_any_set({{"image_size", options.image_size != 0},
                    {"resize", !options.resize.empty()},
                    {"crop_pct", options.crop_pct != 0},
                    {"mean", !options.mean.empty()},
                    {"std", !options.std.empty()}},
                   "has no use with the recipe none, which only decodes");
  }
  if (data.encoding != Encoding::pixels) return;
  refuse_any_set({{"dct_scaling", options.dct_scaling},
                  {"fast_idct", options.fast_idct},
                  {"exif_orientation", options.exif_orientation},
                  {"bits_in_use", options.bits_in_use != 0},
                  {"background", !options.background.empty() && data.shape.at(2) != 4}},
                 "is for image files, and the data is raw pixels");
}

// For a recipe that only crops, and would otherwise see the middle of a larger picture alone.
void add_resize(Operations& operations, const InputOptions& options, image::Size size) {
  if (options.crop_pct != 0) {
    throw ConfigError(fmt::format(
        "crop_pct has no use with the recipe {}, which scores whole pictures. Leave it out.",
        options.preprocessing_name));
  }
  if (options.resize == "stretch") operations.insert(operations.begin(), image::Resize{size});
  if (options.resize == "shrink") {
    operations.insert(operations.begin(), {image::ShrinkToFit{size}, image::CropOrPad{size}});
  }
}

// For a recipe that resizes by itself. Only evaluation has a central crop.
void set_central_crop(Operations& operations, const InputOptions& options, image::Size size) {
  if (!options.resize.empty() && options.resize != "stretch") {
    throw ConfigError(fmt::format(
        "resize={} has no use with the recipe {}, which resizes by itself. Leave it out.",
        options.resize, options.preprocessing_name));
  }
  if (options.is_training || operations.empty()) return;
  image::Operation& first = operations.front();
  if (auto* crop = std::get_if<image::CentralFraction>(&first)) {
    if (options.crop_pct != 0) crop->fraction = options.crop_pct;
    return;
  }
  image::ResizeShortSide resize = std::get<image::ResizeShortSide>(first);
  if (options.crop_pct != 0)
    resize.side = static_cast<int>(std::min(std::floor(size.height / options.crop_pct), 1e9));
  first = resize;
  if (options.resize == "stretch") first = image::Resize{{resize.side, resize.side}, resize.filter};
}

std::array<float, 3> as_levels(const std::vector<double>& values) {
  std::array<float, 3> levels{};
  for (std::size_t c = 0; c < levels.size(); ++c)
    levels[c] = static_cast<float>(values[c % values.size()]) * 255;
  return levels;
}

void set_statistics(Operations& operations, const InputOptions& options) {
  image::Operation& centring = *find_step<image::Normalize, image::Standardize>(operations);
  if (std::holds_alternative<image::Standardize>(centring)) {
    if (options.mean.empty() || options.std.empty()) {
      throw ConfigError(
          fmt::format("the recipe {} has no mean or std of its own to keep, so give both.",
                      options.preprocessing_name));
    }
    centring = image::Normalize{};
  }
  auto& normalize = std::get<image::Normalize>(centring);
  if (!options.mean.empty()) normalize.mean = as_levels(options.mean);
  if (!options.std.empty()) normalize.deviation = as_levels(options.std);
}

void set_filter(Operations& operations, const InputOptions& options) {
  bool resizes = false;
  const auto set = [&](auto& step) {
    if constexpr (requires { step.filter; }) {
      step.filter =
          options.interpolation == "bicubic" ? image::Filter::bicubic : image::Filter::antialiased;
      resizes = true;
    }
  };
  for (image::Operation& operation : operations) std::visit(set, operation);
  if (resizes) return;
  throw ConfigError(
      fmt::format("interpolation={} has no use with the recipe {}, which does not resize",
                  options.interpolation, options.preprocessing_name));
}

bool is_geometric(const image::Operation& operation) {
  return std::visit([]<class Step>(const Step&) { return image::detail::Geometric<Step>; },
                    operation);
}

// A flip that never happens still draws its number, so that the later draws stay the same.
void set_flip(Operations& operations, bool flips) {
  const auto flip = find_step<image::RandomFlip>(operations);
  if (flip != operations.end()) {
    *flip = image::RandomFlip{.probability = flips ? 0.5 : 0};
  } else if (flips) {
    operations.emplace(std::ranges::find_if_not(operations, is_geometric), image::RandomFlip{});
  }
}

void add_augmentation(Operations& operations, const InputOptions& options) {
  if (options.flip) set_flip(operations, *options.flip);
  const auto after_geometry = std::ranges::find_if_not(operations, is_geometric);
  const Operations on_floats(after_geometry, operations.end());
  operations.erase(after_geometry, operations.end());
  if (options.auto_augment == "rand_augment") {
    operations.emplace_back(image::RandAugment{options.ra_num_ops, options.ra_magnitude});
  }
  if (options.auto_augment == "trivial_augment")
    operations.emplace_back(image::TrivialAugmentWide{});
  if (const double spread = options.color_jitter; spread > 0) {
    operations.emplace_back(
        image::ColorJitter{.brightness = spread, .contrast = spread, .saturation = spread});
  }
  operations.insert(operations.end(), on_floats.begin(), on_floats.end());
  if (options.random_erasing > 0) {
    operations.emplace_back(image::RandomErasing{.probability = options.random_erasing});
  }
}

std::array<float, 3> as_grey(const std::array<float, 3>& rgb) {
  if (rgb[0] == rgb[1] && rgb[1] == rgb[2]) return rgb;
  const float grey = 0.2989F * rgb[0] + 0.5870F * rgb[1] + 0.1140F * rgb[2];
  return {grey, grey, grey};
}

// Where Slim has it: after the colours have been varied, and before the values are centred.
void add_grayscale(Operations& operations) {
  const auto centring = find_step<image::Normalize, image::Standardize>(operations);
  if (auto* normalize =
          centring == operations.end() ? nullptr : std::get_if<image::Normalize>(&*centring)) {
    *normalize = {as_grey(normalize->mean), as_grey(normalize->deviation)};
  }
  operations.emplace(centring, image::Grayscale{});
}

image::Recipe with_chosen_operations(const image::Recipe& named, const InputOptions& options) {
  Operations operations(named.operations().begin(), named.operations().end());
  const image::Output output = named.output(3);
  if (only_crops(options.preprocessing_name)) {
    add_resize(operations, options, {output.height, output.width});
  } else {
    set_central_crop(operations, options, {output.height, output.width});
  }
  if (!options.mean.empty() || !options.std.empty()) set_statistics(operations, options);
  if (!options.interpolation.empty()) set_filter(operations, options);
  if (options.use_grayscale) add_grayscale(operations);
  if (options.is_training) add_augmentation(operations, options);
  const image::Recipe recipe(std::move(operations));
  return named.keeps_grey() ? recipe.keeping_grey() : recipe;
}

// Empty for an operation that draws nothing.
template <class Step>
std::string_view augmentation_word(const Step& step) {
  using namespace image;
  if constexpr (OneOf<Step, RandomResizedCrop, DistortedBoxCrop, RandomCrop>) return "random crop";
  if constexpr (OneOf<Step, RandomFlip>) return step.probability > 0 ? "flip" : "";
  if constexpr (OneOf<Step, RandomBrightness>) return "brightness";
  if constexpr (OneOf<Step, RandomSaturation>) return "saturation";
  if constexpr (OneOf<Step, RandomContrast>) return "contrast";
  if constexpr (OneOf<Step, ColorJitter>) return "colour jitter";
  if constexpr (OneOf<Step, RandAugment>) return "RandAugment";
  if constexpr (OneOf<Step, TrivialAugmentWide>) return "TrivialAugment";
  if constexpr (OneOf<Step, RandomErasing>) return "erasing";
  return "";
}

std::array<std::uint8_t, 3> colour_named(const std::string& name) {
  const std::string word = lower_case(name);
  if (word == "white") return {255, 255, 255};
  if (word == "black") return {0, 0, 0};
  const std::string_view digits = std::string_view(word).substr(word.starts_with('#') ? 1 : 0);
  if (const auto rgb = number_in<std::uint32_t>(digits, 16); rgb && digits.size() == 6) {
    return {static_cast<std::uint8_t>(*rgb >> 16U), static_cast<std::uint8_t>(*rgb >> 8U),
            static_cast<std::uint8_t>(*rgb)};
  }
  throw ConfigError(
      fmt::format("background must be white, black or a colour such as #808080, not '{}'", name));
}

}  // namespace

image::Decoding decoding_of(const InputOptions& options) {
  image::Decoding decoding{.dct_scaling = options.dct_scaling,
                           .fast_idct = options.fast_idct,
                           .exif_orientation = options.exif_orientation,
                           .max_pixels = options.max_pixels,
                           .bits_in_use = options.bits_in_use};
  if (!options.background.empty()) decoding.background = colour_named(options.background);
  return decoding;
}

bool only_crops(std::string_view preprocessing_name) {
  return preprocessing_name == "lenet" || preprocessing_name == "cifarnet";
}

std::string augmentation_words(const InputOptions& resolved) {
  std::vector<std::string_view> words;
  if (resolved.is_training && !resolved.preprocessing_name.empty()) {
    const image::Recipe recipe = with_chosen_operations(
        image::named_recipe(resolved.preprocessing_name, {resolved.image_size}), resolved);
    for (const image::Operation& operation : recipe.operations())
      words.push_back(
          std::visit([](const auto& step) { return augmentation_word(step); }, operation));
    std::erase(words, "");
    if (resolved.mixup_alpha > 0) words.emplace_back("Mixup");
    if (resolved.cutmix_alpha > 0) words.emplace_back("CutMix");
  }
  return words.empty() ? "no augmentation" : fmt::to_string(fmt::join(words, ", "));
}

void check_nothing_for_images(const InputOptions& options, std::string_view instead) {
  const InputOptions unset;
  refuse_any_set({{"preprocessing_name", !options.preprocessing_name.empty()},
                  {"image_size", options.image_size != 0},
                  {"use_grayscale", options.use_grayscale},
                  {"interpolation", !options.interpolation.empty()},
                  {"resize", !options.resize.empty()},
                  {"flip", options.flip.value_or(false)},
                  {"mean", !options.mean.empty()},
                  {"std", !options.std.empty()},
                  {"crop_pct", options.crop_pct != 0},
                  {"color_jitter", options.color_jitter != 0},
                  {"auto_augment", !options.auto_augment.empty()},
                  {"ra_num_ops", options.ra_num_ops != unset.ra_num_ops},
                  {"ra_magnitude", options.ra_magnitude != unset.ra_magnitude},
                  {"random_erasing", options.random_erasing != 0},
                  {"output_dtype", options.output_dtype.value_or(DType::float32) != DType::float32},
                  {"channels_last", options.channels_last},
                  {"dct_scaling", options.dct_scaling},
                  {"fast_idct", options.fast_idct},
                  {"exif_orientation", options.exif_orientation},
                  {"background", !options.background.empty()},
                  {"bits_in_use", options.bits_in_use != 0},
                  {"mixup_alpha", options.mixup_alpha != 0},
                  {"cutmix_alpha", options.cutmix_alpha != 0},
                  {"cache", !options.cache.empty()}},
                 fmt::format("is for images, and {}", instead));
}

InputRecipe resolve_recipe(InputOptions& options, const DataInfo& data) {
  const bool grey = image::detail::is_raw_grey(data) ||
                    (!options.dataset_dir.empty() && is_grey_dataset(options.dataset_name));
  if (options.preprocessing_name.empty()) options.preprocessing_name = grey ? "lenet" : "imagenet";
  image::Recipe recipe =
      image::named_recipe(options.preprocessing_name,
                          {.image_size = options.image_size, .is_training = options.is_training});
  if (options.channels == 0) options.channels = grey && recipe.keeps_grey() ? 1 : 3;
  if (options.resize.empty() && only_crops(options.preprocessing_name))
    options.resize = options.dataset_dir.empty() ? "stretch" : "none";

  check_settings(options);
  check_use_with(data, options);
  recipe = with_chosen_operations(recipe, options).with_decoding(decoding_of(options));
  if (options.output_dtype) recipe = recipe.with_dtype(*options.output_dtype);
  if (options.channels_last) recipe = recipe.with_layout(image::Layout::channels_last);
  const image::Output output = recipe.output(options.channels);
  options.image_size = output.height;
  options.output_dtype = output.dtype;
  options.channels_last = output.layout == image::Layout::channels_last;
  return {recipe, recipe.deferred_normalize()};
}

}  // namespace stoker::detail
