#include "stoker/pipeline/input/recipe.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/image/detail/kinds.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/input/slim.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

using Operations = std::vector<image::Operation>;
using image::detail::OneOf;

template <class... Steps>
auto find_step(Operations& operations) {
  return std::ranges::find_if(operations, [](const image::Operation& operation) {
    return (std::holds_alternative<Steps>(operation) || ...);
  });
}

[[noreturn]] void refuse_crop_pct(const InputOptions& options) {
  throw ConfigError(fmt::format(
      "crop_pct has no use with the recipe {}, which scores whole pictures. Leave it out.",
      options.preprocessing_name));
}

// For a recipe that only crops, and would otherwise see the middle of a larger picture alone.
void add_resize(Operations& operations, const InputOptions& options, image::Size size) {
  if (options.crop_pct != 0) refuse_crop_pct(options);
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
  if (!std::holds_alternative<image::ResizeShortSide>(first)) {
    if (options.crop_pct != 0) refuse_crop_pct(options);
    if (options.resize == "stretch") first = image::Resize{size};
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

// Where the operations on floats begin.
Operations::iterator end_of_levels(Operations& operations) {
  return std::ranges::find_if_not(operations, [](const image::Operation& operation) {
    using namespace image::detail;
    return std::visit(
        []<class Step>(const Step&) {
          return Geometric<Step> || Uint8Operation<Step> || Nesting<Step>;
        },
        operation);
  });
}

// A flip that never happens still draws its number, so that the later draws stay the same.
void set_flip(Operations& operations, bool flips) {
  const auto flip = find_step<image::RandomFlip>(operations);
  if (flip != operations.end()) {
    *flip = image::RandomFlip{.probability = flips ? 0.5 : 0};
  } else if (flips) {
    operations.emplace(end_of_levels(operations), image::RandomFlip{});
  }
}

void add_augmentation(Operations& operations, const InputOptions& options) {
  if (options.flip) set_flip(operations, *options.flip);
  const auto after_geometry = end_of_levels(operations);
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

image::Recipe named_by(const InputOptions& options) {
  const image::Recipe named =
      image::named_recipe(options.preprocessing_name, {options.image_size, options.is_training});
  const bool is_mosaic =
      options.mosaic > 0 && options.is_training && options.preprocessing_name == "detection";
  return is_mosaic ? image::detection_mosaic(named.output(3).height, options.mosaic) : named;
}

image::Recipe built_in_recipe(InputOptions& options, bool is_grey) {
  if (options.preprocessing_name.empty())
    options.preprocessing_name = is_grey ? "lenet" : "imagenet";
  const image::Recipe named = named_by(options);
  if (options.resize.empty() && only_crops(options.preprocessing_name))
    options.resize = options.dataset_dir.empty() ? "stretch" : "none";
  return with_chosen_operations(named, options);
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
  if constexpr (OneOf<Step, RandomPhotometricDistort>) return "photometric distortion";
  if constexpr (OneOf<Step, RandomZoomOut>) return "zoom out";
  if constexpr (OneOf<Step, RandomIoUCrop>) return "IoU crop";
  if constexpr (OneOf<Step, Mosaic>) return "mosaic";
  if constexpr (OneOf<Step, RandomAffine>) return "scale and shift";
  if constexpr (OneOf<Step, RandomGrayscale>) return "grey";
  if constexpr (OneOf<Step, GaussianBlur>) return "blur";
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

std::vector<image::Recipe> built_in_views(const InputOptions& options) {
  std::vector<image::Recipe> views =
      image::named_views(options.preprocessing_name, {options.image_size});
  for (image::Recipe& view : views) view = with_chosen_operations(view, options);
  return views;
}

image::Decoding decoding_of(const InputOptions& options) {
  image::Decoding decoding{.dct_scaling = options.dct_scaling,
                           .fast_idct = options.fast_idct,
                           .exif_orientation = options.exif_orientation,
                           .max_pixels = options.max_pixels,
                           .bits_in_use = options.bits_in_use,
                           .entry_points = options.entry_points};
  if (!options.background.empty()) decoding.background = colour_named(options.background);
  return decoding;
}

bool only_crops(std::string_view preprocessing_name) {
  return preprocessing_name == "lenet" || preprocessing_name == "cifarnet";
}

std::string augmentation_words(const InputOptions& resolved) {
  std::vector<std::string_view> words;
  if (resolved.is_training && !resolved.preprocessing_name.empty()) {
    const image::Recipe recipe = with_chosen_operations(named_by(resolved), resolved);
    image::detail::any_step(recipe.operations(), [&](const auto& step) {
      words.push_back(augmentation_word(step));
      return false;
    });
    std::erase(words, "");
    if (resolved.mixup_alpha > 0) words.emplace_back("Mixup");
    if (resolved.cutmix_alpha > 0) words.emplace_back("CutMix");
  }
  return words.empty() ? "no augmentation" : fmt::to_string(fmt::join(words, ", "));
}

InputRecipe resolve_recipe(InputOptions& options, const DataInfo& data,
                           const std::optional<image::Recipe>& own) {
  const bool grey = image::detail::is_raw_grey(data) ||
                    (!options.dataset_dir.empty() && slim::is_grey_dataset(options.dataset_name));
  image::Recipe recipe = own ? *own : built_in_recipe(options, grey);
  if (options.channels == 0) options.channels = grey && recipe.keeps_grey() ? 1 : 3;
  recipe = recipe.with_decoding(decoding_of(options));
  if (options.output_dtype) recipe = recipe.with_dtype(*options.output_dtype);
  if (options.channels_last) recipe = recipe.with_layout(image::Layout::channels_last);
  const image::Output output = recipe.output(options.channels);
  options.image_size = output.height;
  options.output_dtype = output.dtype;
  options.channels_last = output.layout == image::Layout::channels_last;
  return {recipe, recipe.deferred_normalize()};
}

}  // namespace stoker::detail
