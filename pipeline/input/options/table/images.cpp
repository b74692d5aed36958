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
           .details =
               "The recipes for labelled images give float32 in CHW order:\n\n"
               "| Name | Size | Training | Evaluation | Values |\n"
               "|---|---|---|---|---|\n"
               "| `imagenet` | 224 | Random resized crop (8% to 100% of the area), flip | Short "
               "side to size x 256 / 224, centre crop | ImageNet's means and deviations |\n"
               "| `inception` | 299 | Distorted-box crop, resize, flip, brightness, saturation | "
               "Central 87.5%, resize | -1 to 1 |\n"
               "| `vgg` | 224 | Short side to between 256 and 512, random crop, flip | Short side "
               "to 256, centre crop | 0 to 255, less the means |\n"
               "| `cifarnet` | 32 | Resize, pad by 4, random crop, flip, brightness, contrast | "
               "Resize | Standardised for each image |\n"
               "| `lenet` | 28 | Resize | The same | (x - 128) / 128 |\n\n"
               "`imagenet` resizes with antialiasing, as Pillow does, and `inception` and `vgg` "
               "resize as TensorFlow 1 does. `cifarnet` and `lenet` keep raw grey pixels as one "
               "channel, and the others make RGB of them. `none` gives RGB as uint8 in HWC "
               "order.\n\n"
               "The other recipes are for images with targets, or for several views of each "
               "image:\n\n"
               "| Name | Size | Training | Evaluation | Values |\n"
               "|---|---|---|---|---|\n"
               "| `segmentation` | 512 | Random resized crop (25% to 100% of the area), flip | "
               "Letterbox | ImageNet's means and deviations |\n"
               "| `detection` | 512 | torchvision's `ssd`: photometric distortion, zoom out, IoU "
               "crop, resize, flip | Resize | 0 to 1, since torchvision's detectors normalise |\n"
               "| `clip` | 224 | Bicubic crop of 90% to 100% of the area | Short side, centre crop "
               "| CLIP's means and deviations |\n"
               "| `simclr` | 224 | Two views: crop, flip, jitter, grey, blur | One `image`, as "
               "`imagenet` | ImageNet's |\n"
               "| `dino` | 224 | DINOv2's two large views, and eight of 96 pixels | The same | "
               "ImageNet's |\n\n"
               "Views come as the fields `view_0`, `view_1` and so on, in place of `image`, and a "
               "`label` follows if the data has classes. `simclr` and `dino` also take folders of "
               "images with no labels (`--format=images`), and `clip` takes the `.txt` beside each "
               "image as its caption.\n\n"
               "A model's name selects its recipe and its usual size. `resnet18` and `resnet50` "
               "select `imagenet`, and Slim's names, such as `inception_v3`, `mobilenet_v2`, "
               "`resnet_v1_50` and `vgg_16`, select what they select in Slim. A run keeps the "
               "recipe and its settings in its checkpoints, for `eval` and `predict`.",
           .by_default = "the model's, or else `detection` for boxes, `segmentation` for masks, "
                         "`lenet` for raw grey pixels and `imagenet` for the rest",
           .applies_to = {Trait::images},
           .see = "classify.md#choose-a-recipe"},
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
           .details = "Unlike in TF-Slim, it also works when training with `cifarnet`.",
           .applies_to = {Trait::images}},
          {.name = "interpolation",
           .type = word({"bilinear", "bicubic"}, &InputOptions::interpolation),
           .help = "Resizes with torchvision's `bilinear` or `bicubic` filter.",
           .details = "Both filters are antialiased.",
           .by_default = "the recipe's",
           .applies_to = {Trait::images}},
          {.name = "resize",
           .type = word({"stretch", "shrink", "none"}, &InputOptions::resize),
           .help = "How `lenet` and `cifarnet` bring a picture to `--image_size` before they crop: "
                   "`stretch`, `shrink` (only a larger one, keeping its shape) or `none`.",
           .details = "- `stretch` stretches the picture to the square. With `imagenet` or `vgg`, "
                      "evaluation then stretches before its crop, as timm's `squash` does.\n"
                      "- `shrink` shrinks the picture until it fits, and pads it with black. It is "
                      "the default of `predict` for a model that was trained on `--dataset_dir`.\n"
                      "- `none` crops or pads the picture, as TF-Slim and the library's `lenet()` "
                      "and `cifarnet_train()` do. It is the default with `--dataset_dir`.",
           .by_default = "`stretch` for those two with `--data`, else the recipe's",
           .applies_to = {Trait::images},
           .needs = needs_a_recipe},
          {.name = "crop_pct",
           .type = up_to(1.0, &InputOptions::crop_pct),
           .help =
               "The share of the shorter side that evaluation's central crop takes, as in timm.",
           .details =
               "Evaluation resizes the short side to the image size divided by this number, and "
               "then takes the centre. `inception` instead keeps this share of each side.",
           .by_default = "the recipe's",
           .applies_to = {Trait::images},
           .needs = needs_a_recipe},
          {.name = "mean",
           .type = channel_values(0, &InputOptions::mean),
           .help = "Subtracted from pixels of 0 to 1: one number, or one for each channel.",
           .details = "`--mean` and `--std` work as torchvision's `Normalize` does. `cifarnet` "
                      "needs both, and then no longer standardises each image.",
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
           .details =
               "Values are rounded to the nearest one of the type. With `uint8`, a quarter of the "
               "bytes cross the bus, and the recipe's closing `Normalize` is left to you, as "
               "`loader.normalize` in Python and `Input::normalize` in C++. `(x - mean) / "
               "deviation` then gives the float32 batch to within half a level of 255. Erased "
               "boxes hold the mean colour.\n\n"
               "A recipe whose values can leave the range from 0 to 255 before that `Normalize` "
               "cannot give `uint8`. Of the built-in recipes, that is only `cifarnet`.",
           .by_default = "the recipe's",
           .applies_to = {Trait::images},
           .neutral = "float32",
           .see = "classify.md#keep-a-gpu-fed"},
          {.name = "channels_last",
           .type = on_off(&InputOptions::channels_last),
           .help = "NHWC in place of NCHW.",
           .details = "`stoker.torch.Loader` keeps the shape NCHW, and gives the tensor PyTorch's "
                      "channels-last memory format. The recipe `none` is always NHWC.",
           .applies_to = {Trait::images},
           .see = "classify.md#keep-a-gpu-fed"},
          {.name = "exif_orientation",
           .type = on_off(&InputOptions::exif_orientation),
           .help = "Turns each image as its EXIF tag says, as a viewer does. `eval` and `predict` "
                   "do so if the training did.",
           .details = "A camera stores pixels as its sensor lay, with a tag that says how to turn "
                      "them. Viewers and most annotation tools follow the tag. Pillow, "
                      "torchvision, TensorFlow and Stoker ignore it by default.\n\n"
                      "This option applies all eight orientations before the recipe, from the EXIF "
                      "data of a JPEG, a PNG (`eXIf`) or a WebP. A TIFF is always turned, as it is "
                      "by Pillow. A tag that is missing or damaged means upright, and XMP is not "
                      "read. With `--dct_scaling`, a side that is reversed is scaled only by a "
                      "factor that divides it.\n\n"
                      "An annotated image is turned if the size in its annotations, or that of its "
                      "mask, shows that it was annotated that way. The size cannot tell for YOLO's "
                      "labels, a square image or a half turn. Such an image is a bad record until "
                      "you pass `--exif_orientation` or `--noexif_orientation`.",
           .applies_to = {Trait::image_files},
           .see = "classify.md#unusual-pictures"},
          {.name = "dct_scaling",
           .type = on_off(&InputOptions::dct_scaling),
           .help = "Decodes a large JPEG at 1/2, 1/4 or 1/8 of its size where the crop still fills "
                   "the output. Faster, and changes pixels slightly.",
           .details = "The crop keeps its place, but subsampled colour can end up coarser than the "
                      "output. The option pays only for pictures of many megapixels, and not yet "
                      "at 1,500 x 1,125. On the photographs of Debian's `lomiri-wallpapers-16.04`, "
                      "which have 1.5 to 16 megapixels, it changes pixels by 0.75 levels of 255 on "
                      "average, and by 33 at most.",
           .applies_to = {Trait::image_files}},
          {.name = "fast_idct",
           .type = on_off(&InputOptions::fast_idct),
           .help = "Decodes JPEGs with libjpeg's less accurate DCT, for the pixels that TensorFlow "
                   "gives. It is slower than the default.",
           .details = "Its pixels differ from the default's by 1.1 levels of 255 on average, and "
                      "by 17 at most.",
           .applies_to = {Trait::image_files}},
          {.name = "entry_points",
           .type = on_off(&InputOptions::entry_points),
           .help = "Remembers where each JPEG can be entered, in about 2K, so that later epochs "
                   "decode only their crop. The pixels are the same.",
           .details = "A JPEG can normally be decoded only from its start. Stoker therefore notes "
                      "the decoder's state at every 80 pixels of each row of blocks, and in later "
                      "epochs jumps straight to the crop.\n\n"
                      "The notes take at most a quarter of `--memory_budget`, and stay in the "
                      "process's memory while the data set is open. They are found by a hash of "
                      "the whole file, so a file that has changed has none. A worker gains only on "
                      "the pictures that it has met itself.\n\n"
                      "A run of one epoch keeps no notes, so a Python loader begins to keep them "
                      "in its second loop. `stoker.torch.DataLoader` keeps them too, in up to a "
                      "sixty-fourth of the memory.",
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
               .details = "Without it, a picture that only its alpha channel shows, such as "
                          "strokes of one colour on a transparent canvas, is a bad record, "
                          "whatever the crop. Pictures without alpha are not changed.",
               .by_default = "none, and the alpha channel is dropped",
               .applies_to = {Trait::transparency},
               .see = "classify.md#unusual-pictures"},
              {.name = "bits_in_use",
               .type = number(&InputOptions::bits_in_use),
               .help = "How many bits the 16-bit pictures use, such as 12.",
               .details = "Stoker keeps the highest 8 of these bits, and a value that needs more "
                          "bits is a bad record. Pictures of 8 bits are not changed.\n\n"
                          "Without the option, the high byte is kept. A picture that this would "
                          "leave blank is a bad record: one with no value above 4,095, or with "
                          "values less than 256 apart. With 16, any picture is taken as it is.",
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
           .details = "Turning it off does not change the crops.",
           .by_default = "on in all recipes but `lenet` and `none`",
           .applies_to = {Trait::images},
           .neutral = "false"},
          {.name = "auto_augment",
           .type = auto_augment_type(),
           .help = "`rand_augment` or `trivial_augment`, as in torchvision.",
           .details =
               "These are `RandAugment(ra_num_ops, ra_magnitude)` and `TrivialAugmentWide()`. They "
               "come after the recipe's crop and flip. Shears, shifts and rotations take the "
               "nearest pixel and fill with black, which is torchvision's default. Like the crops, "
               "all augmentation depends only on `--seed`, the epoch and the record. The first "
               "line of each command names the augmentation that is on.",
           .applies_to = {Trait::images},
           .see = "classify.md#add-augmentation"},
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
           .details =
               "This is torchvision's `ColorJitter(X, X, X)`. It comes after `--auto_augment`.",
           .applies_to = {Trait::images}},
          {.name = "random_erasing",
           .type = up_to(1.0, &InputOptions::random_erasing),
           .help = "The share of images that have a rectangle erased.",
           .details = "This is torchvision's `RandomErasing(X)`. It comes last, after normalising.",
           .applies_to = {Trait::images}},
          {.name = "mixup_alpha",
           .type = number(&InputOptions::mixup_alpha),
           .help = "Blends each image with its neighbour in the clone's batch, by a weight from "
                   "Beta(X, X). 0.2 is usual, and 0 is off.",
           .details =
               "Mixup and CutMix follow `torchvision.transforms.v2`. Each image is mixed with the "
               "one before it in its clone's batch, and the first with the last, by one weight w "
               "for the whole batch. Mixup gives `w * own + (1 - w) * other`, rounded to the "
               "batch's type.\n\n"
               "The batch gains the fields `second_label` and `label_weight`, which is w. The "
               "built-in trainer's target is `w * onehot(label) + (1 - w) * onehot(second_label)`, "
               "and its metrics go by the heavier label. `eval` never mixes.\n\n"
               "The draws depend on the seed and on the batch's first row. So the bytes depend on "
               "`--batch_size`, but not on speed settings, on a resume, or on how the clones are "
               "divided among workers.",
           .applies_to = {Trait::images, Trait::labels},
           .in_evaluation = false,
           .see = "classify.md#add-augmentation"},
          {.name = "cutmix_alpha",
           .type = number(&InputOptions::cutmix_alpha),
           .help = "Pastes in a box from that neighbour instead. 1 is usual, and 0 is off. With "
                   "`--mixup_alpha` too, each batch gets one of the two.",
           .details = "The box has `1 - w` of the area and a uniformly drawn centre. It is cut at "
                      "the image's edges, and w is then corrected. With both options, a fair coin "
                      "chooses for each clone's batch.",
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
           .see = "data.md#the-cache"},
          {.name = "cache_image_size",
           .type = number(&InputOptions::cache_image_size),
           .help = "Shrinks a cached image whose shorter side is above this.",
           .by_default = "what the recipe can use: 256 for 224, and no cap if it does not resize",
           .applies_to = {Trait::images},
           .needs = {"needs a cache, such as cache=memory",
                     [](const InputOptions& options) { return !options.cache.empty(); }},
           .see = "data.md#the-size-cap"}}};
}

}  // namespace stoker::detail::option_groups
