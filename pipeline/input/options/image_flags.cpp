#include "stoker/pipeline/input/options/image_flags.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "stoker/pipeline/core/suggest.h"

namespace stoker::detail {
namespace {

DType image_dtype(std::string_view name) {
  std::vector<std::string> known;
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16, DType::uint8}) {
    if (to_string(dtype) == name) return dtype;
    known.emplace_back(to_string(dtype));
  }
  throw_unknown_name("type", name, known);
}

// Several numbers may also come in the brackets that Python prints.
void add_channel_values(Flags& flags, std::string name, std::vector<double>& target,
                        std::string help) {
  flags.add({std::move(name), std::move(help), "LIST", "", [&target](std::string_view text) {
               constexpr std::string_view between = ", []()";
               target.clear();
               for (std::size_t at = 0; (at = text.find_first_not_of(between, at)) < text.size();) {
                 const std::size_t end = std::min(text.find_first_of(between, at), text.size());
                 parse_value(text.substr(at, end - at), target.emplace_back());
                 at = end;
               }
             }});
}

}  // namespace

void add_decoding_flags(Flags& flags, InputOptions& options) {
  flags
      .add("background", options.background,
           "Blends transparent pixels on this colour: white, black or #rrggbb. By default the "
           "alpha channel is dropped.")
      .placeholder = "COLOUR";
  flags
      .add("bits_in_use", options.bits_in_use,
           "How many bits the 16-bit pictures use, such as 12. By default all.")
      .default_text = "";
}

void add_image_flags(Flags& flags, InputOptions& options) {
  flags.group("Images (these change the batches)");
  flags.add("use_grayscale", options.use_grayscale, "Leaves one channel, after the augmentation.");
  flags.add("interpolation", options.interpolation,
            "Resizes with torchvision's bilinear or bicubic filter. By default the recipe's own.");
  flags
      .add("resize", options.resize,
           "How lenet and cifarnet bring a picture to --image_size before they crop: stretch, "
           "shrink (only a larger one, keeping its shape) or none. By default stretch with --data.")
      .placeholder = "WORD";
  flags
      .add("crop_pct", options.crop_pct,
           "The share of the shorter side that evaluation's central crop takes, as in timm. By "
           "default the recipe's own.")
      .default_text = "";
  add_channel_values(flags, "mean", options.mean,
                     "Subtracted from pixels of 0 to 1: one number, or one for each channel. By "
                     "default the recipe's own.");
  add_channel_values(flags, "std", options.std, "What they are then divided by.");
  flags.add("flip", options.flip,
            "Mirrors half of the images when training. By default all recipes do but lenet and "
            "none. Pass --noflip where left and right matter.");
  flags.add({"auto_augment", "rand_augment or trivial_augment, as in torchvision. When training.",
             "WORD", "none", [&options](std::string_view text) {
               options.auto_augment = text == "none" ? "" : text;
             }});
  flags.add("ra_num_ops", options.ra_num_ops, "How many operations rand_augment applies.");
  flags.add("ra_magnitude", options.ra_magnitude, "How strong they are, from 0 to 30.");
  flags.add("color_jitter", options.color_jitter,
            "Multiplies brightness, contrast and saturation by 1 - X to 1 + X. When training.");
  flags.add("random_erasing", options.random_erasing,
            "The share of images that have a rectangle erased. When training.");
  flags.add({"output_dtype",
             "float32, float16, bfloat16, or uint8, which leaves normalising to the device. By "
             "default the recipe's.",
             "TYPE", "",
             [&options](std::string_view text) { options.output_dtype = image_dtype(text); }});
  flags.add("channels_last", options.channels_last, "NHWC in place of NCHW.");
  flags.add("exif_orientation", options.exif_orientation,
            "Turns each image as its EXIF tag says, as a viewer does.");
  add_decoding_flags(flags, options);
  flags.add("dct_scaling", options.dct_scaling,
            "Decodes a large JPEG at 1/2, 1/4 or 1/8 of its size where the crop still fills the "
            "output. Faster, and changes pixels slightly.");
  flags.add("fast_idct", options.fast_idct,
            "Decodes JPEGs with the less accurate DCT. Changes pixels slightly.");
}

}  // namespace stoker::detail
