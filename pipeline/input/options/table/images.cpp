#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/image/detail/policies.h"
#include "stoker/pipeline/input/options/table/groups.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail::option_groups {
namespace {

using namespace option_types;

constexpr Requirement needs_a_recipe{
    "has no use with the recipe none, which only decodes",
    [](const InputOptions& options) { return options.preprocessing_name != "none"; }};

constexpr Requirement needs_rand_augment{
    "has no use without auto_augment=rand_augment",
    [](const InputOptions& options) { return options.auto_augment == "rand_augment"; }};

OptionType channels_type() {
  OptionType type = number(&InputOptions::channels);
  type.python = "Literal[1, 3]";
  type.check = [](const InputOptions& options, std::string_view name) {
    if (options.channels == 0 || options.channels == 1 || options.channels == 3) return;
    throw ConfigError(fmt::format("{} must be 1 or 3, not {}", name, options.channels));
  };
  return type;
}

// One number for all the channels, or one for each, from `least` to 1.
OptionType channel_values(double least, const Member<std::vector<double>>& member) {
  OptionType type = numbers(member);
  type.check = [least, member](const InputOptions& options, std::string_view name) {
    const std::vector<double>& values = member(options);
    if (values.size() == 2 || values.size() > 3) {
      throw ConfigError(
          fmt::format("{} has {} numbers. Give one, or one each for red, green and blue.", name,
                      values.size()));
    }
    for (const double value : values) {
      if (value >= least && value <= 1) continue;
      throw ConfigError(
          fmt::format("{} must be {} 0 and at most 1, not {}. It is for pixels of 0 to 1, as in "
                      "torchvision, so divide a number for 0 to 255 by 255.",
                      name, least > 0 ? "above" : "at least", value));
    }
  };
  return type;
}

OptionType output_dtype_type() {
  static constexpr std::array dtypes{DType::float32, DType::float16, DType::bfloat16, DType::uint8};
  std::vector<std::string> names;
  names.reserve(dtypes.size());
  for (const DType dtype : dtypes) names.emplace_back(to_string(dtype));
  OptionType type = indexed_word(
      names, [](InputOptions& options, std::size_t index) { options.output_dtype = dtypes[index]; },
      nullptr);
  type.placeholder = "TYPE";
  // A program can store any type, which the recipe then refuses.
  type.print = [](const InputOptions& options) {
    return options.output_dtype ? std::string(to_string(*options.output_dtype)) : "";
  };
  return type;
}

// `InputOptions` has an empty name for none.
OptionType auto_augment_type() {
  OptionType type = word({"rand_augment", "trivial_augment", "none"}, &InputOptions::auto_augment);
  type.parse = [](InputOptions& options, std::string_view given) {
    options.auto_augment = given == "none" ? "" : given;
  };
  type.print = [](const InputOptions& options) {
    return options.auto_augment.empty() ? "none" : options.auto_augment;
  };
  return type;
}

// A word that was meant as a switch must not become a folder of hundreds of gigabytes.
std::string cache_named(std::string_view given) {
  const std::string lower = lower_case(given);
  const auto among = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, lower) > 0;
  };
  if (among({"none", "false", "off", "no", "0"})) return "";
  if (among({"true", "on", "yes", "1", "auto", "mem", "ram", "disk"})) {
    throw ConfigError(fmt::format("it must be memory, none or a folder, such as ./{}", given));
  }
  return lower == "memory" ? lower : std::string(given);
}

OptionType cache_type() {
  OptionType type = path("memory|DIR", &InputOptions::cache);
  type.is_input = false;
  type.parse = [](InputOptions& options, std::string_view given) {
    options.cache = cache_named(given);
  };
  return type;
}

}  // namespace

OptionGroup images() {
  return {
      .topic = Topic::images,
      .heading = "Images",
      .in_prediction = true,
      .options = {
          {.name = "preprocessing_name",
           .type = text("TEXT", &InputOptions::preprocessing_name),
           .help =
               "The recipe: `imagenet`, `inception`, `vgg`, `cifarnet`, `lenet`, `segmentation`, "
               "`detection`, `clip`, `simclr`, `dino`, or `none`, which only decodes.",
           .by_default = "the model's, or else `detection` for boxes, `segmentation` for masks, "
                         "`lenet` for raw grey pixels and `imagenet` for the rest",
           .applies_to = {Trait::images},
           .see = "images.md#built-in-recipes"},
          {.name = "image_size",
           .aliases = {"train_image_size", "eval_image_size"},
           .type = number(&InputOptions::image_size),
           .help = "The side of the square image.",
           .by_default = "the recipe's",
           .applies_to = {Trait::images},
           .needs = needs_a_recipe},
          {.name = "channels",
           .type = channels_type(),
           .help = "1 turns each picture grey before the recipe, and 3 gives it colour channels.",
           .by_default = "1 for raw grey pixels under a recipe that keeps grey, else 3",
           .applies_to = {Trait::images},
           .needs = {"has no use with features, whose images have three",
                     [](const InputOptions& options) {
                       return options.features.empty() || options.channels == 3;
                     }}},
          {.name = "use_grayscale",
           .type = on_off(&InputOptions::use_grayscale),
           .help = "Leaves one channel, after the augmentation.",
           .applies_to = {Trait::images}},
          {.name = "interpolation",
           .type = word({"bilinear", "bicubic"}, &InputOptions::interpolation),
           .help = "Resizes with torchvision's `bilinear` or `bicubic` filter.",
           .by_default = "the recipe's",
           .applies_to = {Trait::images},
           .see = "images.md#their-settings"},
          {.name = "resize",
           .type = word({"stretch", "shrink", "none"}, &InputOptions::resize),
           .help = "How `lenet` and `cifarnet` bring a picture to `--image_size` before they crop: "
                   "`stretch`, `shrink` (only a larger one, keeping its shape) or `none`.",
           .by_default = "`stretch` for those two with `--data`, else the recipe's",
           .applies_to = {Trait::images},
           .needs = needs_a_recipe,
           .see = "images.md#their-settings"},
          {.name = "crop_pct",
           .type = up_to(1.0, &InputOptions::crop_pct),
           .help =
               "The share of the shorter side that evaluation's central crop takes, as in timm.",
           .by_default = "the recipe's",
           .applies_to = {Trait::images},
           .needs = needs_a_recipe},
          {.name = "mean",
           .type = channel_values(0, &InputOptions::mean),
           .help = "Subtracted from pixels of 0 to 1: one number, or one for each channel.",
           .by_default = "the recipe's",
           .applies_to = {Trait::images},
           .needs = needs_a_recipe},
          {.name = "std",
           .type = channel_values(1e-6, &InputOptions::std),
           .help = "What the pixels are divided by, after `--mean` is subtracted.",
           .by_default = "the recipe's",
           .applies_to = {Trait::images},
           .needs = needs_a_recipe},
          {.name = "output_dtype",
           .type = output_dtype_type(),
           .help = "`float32`, `float16`, `bfloat16`, or `uint8`, which leaves normalising to the "
                   "device.",
           .by_default = "the recipe's",
           .applies_to = {Trait::images},
           .neutral = "float32",
           .see = "images.md#type-and-layout"},
          {.name = "channels_last",
           .type = on_off(&InputOptions::channels_last),
           .help = "NHWC in place of NCHW.",
           .applies_to = {Trait::images}},
          {.name = "exif_orientation",
           .type = on_off(&InputOptions::exif_orientation),
           .help = "Turns each image as its EXIF tag says, as a viewer does. `eval` and `predict` "
                   "do so if the training did.",
           .applies_to = {Trait::image_files},
           .see = "images.md#orientation"},
          {.name = "dct_scaling",
           .type = on_off(&InputOptions::dct_scaling),
           .help = "Decodes a large JPEG at 1/2, 1/4 or 1/8 of its size where the crop still fills "
                   "the output. Faster, and changes pixels slightly.",
           .applies_to = {Trait::image_files},
           .see = "images.md#trading-pixels-for-speed"},
          {.name = "fast_idct",
           .type = on_off(&InputOptions::fast_idct),
           .help = "Decodes JPEGs with libjpeg's less accurate DCT, for the pixels that TensorFlow "
                   "gives. It is slower than the default.",
           .applies_to = {Trait::image_files}},
          {.name = "entry_points",
           .type = on_off(&InputOptions::entry_points),
           .help = "Remembers where each JPEG can be entered, in about 2K, so that later epochs "
                   "decode only their crop. The pixels are the same.",
           .applies_to = {Trait::image_files},
           .changes_batches = false}}};
}

OptionGroup decoding() {
  return {.topic = Topic::decoding,
          .heading = "Transparent and 16-bit pictures",
          .in_prediction = true,
          .options = {
              {.name = "background",
               .type = text("COLOUR", &InputOptions::background),
               .help = "Blends transparent pixels on this colour: `white`, `black` or `#rrggbb`.",
               .by_default = "none, and the alpha channel is dropped",
               .applies_to = {Trait::transparency},
               .see = "images.md#transparency-and-16-bits"},
              {.name = "bits_in_use",
               .type = number(&InputOptions::bits_in_use),
               .help = "How many bits the 16-bit pictures use, such as 12.",
               .by_default = "all",
               .applies_to = {Trait::image_files}}}};
}

OptionGroup augmentation() {
  return {
      .topic = Topic::augmentation,
      .heading = "Augmentation, when training",
      .options = {
          {.name = "flip",
           .type = on_off(&InputOptions::flip),
           .help = "Mirrors half of the images. Pass `--noflip` where left and right matter.",
           .by_default = "on in all recipes but `lenet` and `none`",
           .applies_to = {Trait::images},
           .neutral = "false"},
          {.name = "auto_augment",
           .type = auto_augment_type(),
           .help = "`rand_augment` or `trivial_augment`, as in torchvision.",
           .applies_to = {Trait::images},
           .see = "images.md#augmentation"},
          {.name = "ra_num_ops",
           .type = up_to(100, &InputOptions::ra_num_ops),
           .help = "How many operations `rand_augment` applies.",
           .applies_to = {Trait::images},
           .needs = needs_rand_augment},
          {.name = "ra_magnitude",
           .type = up_to(image::detail::max_magnitude, &InputOptions::ra_magnitude),
           .help = "How strong the operations of `rand_augment` are, from 0 to 30.",
           .applies_to = {Trait::images},
           .needs = needs_rand_augment},
          {.name = "color_jitter",
           .type = up_to(10.0, &InputOptions::color_jitter),
           .help = "Multiplies brightness, contrast and saturation by 1 - X to 1 + X, such as 0.4.",
           .applies_to = {Trait::images}},
          {.name = "random_erasing",
           .type = up_to(1.0, &InputOptions::random_erasing),
           .help = "The share of images that have a rectangle erased.",
           .applies_to = {Trait::images}},
          {.name = "mixup_alpha",
           .type = number(&InputOptions::mixup_alpha),
           .help = "Blends each image with its neighbour in the clone's batch, by a weight from "
                   "Beta(X, X). 0.2 is usual, and 0 is off.",
           .applies_to = {Trait::images, Trait::labels},
           .in_evaluation = false,
           .see = "training.md#mixup-and-cutmix"},
          {.name = "cutmix_alpha",
           .type = number(&InputOptions::cutmix_alpha),
           .help = "Pastes in a box from that neighbour instead. 1 is usual, and 0 is off. With "
                   "`--mixup_alpha` too, each batch gets one of the two.",
           .applies_to = {Trait::images, Trait::labels},
           .in_evaluation = false}}};
}

OptionGroup cache() {
  return {
      .topic = Topic::cache,
      .heading = "Cache",
      .options = {
          {.name = "cache",
           .type = cache_type(),
           .help = "Keeps the decoded images, and augments them afresh in each epoch: in `memory`, "
                   "within `--memory_budget`, or in a folder that runs and workers can share. Its "
                   "cap on their size changes the batches, and what it holds never does.",
           .by_default = "`none`",
           .applies_to = {Trait::images},
           .see = "cache.md"},
          {.name = "cache_image_size",
           .type = number(&InputOptions::cache_image_size),
           .help = "Shrinks a cached image whose shorter side is above this.",
           .by_default = "what the recipe can use: 256 for 224, and no cap if it does not resize",
           .applies_to = {Trait::images},
           .needs = {"needs a cache, such as cache=memory",
                     [](const InputOptions& options) { return !options.cache.empty(); }},
           .see = "cache.md#the-cap"}}};
}

}  // namespace stoker::detail::option_groups
