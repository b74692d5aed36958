#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/image/recipe.h"

namespace stoker::image {
namespace {

constexpr Normalize imagenet_statistics{.mean = {0.485F * 255, 0.456F * 255, 0.406F * 255},
                                        .deviation = {0.229F * 255, 0.224F * 255, 0.225F * 255}};
constexpr Normalize clip_statistics{
    .mean = {0.48145466F * 255, 0.4578275F * 255, 0.40821073F * 255},
    .deviation = {0.26862954F * 255, 0.26130258F * 255, 0.27577711F * 255}};
constexpr Normalize to_unit_range{.deviation = {255, 255, 255}};
constexpr Colour imagenet_mean_colour{124, 116, 104};
constexpr Normalize vgg_means{.mean = {123.68F, 116.78F, 103.94F}};

constexpr Normalize around(float middle) {
  return {.mean = {middle, middle, middle}, .deviation = {middle, middle, middle}};
}

constexpr ResizeShortSide vgg_resize(int max_side) {
  return {.side = 256,
          .max_side = max_side,
          .filter = Filter::tf1_bilinear,
          .rounding = Rounding::nearest};
}

Recipe dino_view(int size, Range area, double blurred, double solarised) {
  return {RandomResizedCrop{.size = {size, size}, .area = area, .filter = Filter::bicubic},
          RandomFlip{},
          RandomApply{{ColorJitter{0.4, 0.4, 0.2, 0.1}}, 0.8},
          RandomGrayscale{0.2},
          RandomApply{{GaussianBlur{}}, blurred},
          RandomSolarize{.probability = solarised},
          imagenet_statistics};
}

}  // namespace

Recipe imagenet_train(int size) {
  return {RandomResizedCrop{.size = {size, size}}, RandomFlip{}, imagenet_statistics};
}

Recipe imagenet_eval(int size) {
  const int side = static_cast<int>(std::clamp(size * 256.0 / 224, -1e9, 1e9));
  return {ResizeShortSide{.side = side}, CenterCrop{.size = {size, size}}, imagenet_statistics};
}

Recipe inception_train(int size) {
  return {DistortedBoxCrop{},
          Resize{.size = {size, size}, .filter = Filter::tf1_bilinear},
          RandomFlip{},
          RandomBrightness{.max_delta = 32},
          RandomSaturation{.factor = {0.5, 1.5}},
          Clamp{},
          around(127.5)};
}

Recipe inception_eval(int size) {
  return {CentralFraction{.fraction = 0.875},
          Resize{.size = {size, size}, .filter = Filter::tf1_bilinear}, around(127.5)};
}

Recipe vgg_train(int size) {
  return {vgg_resize(512), RandomCrop{.size = {size, size}}, RandomFlip{}, vgg_means};
}

Recipe vgg_eval(int size) {
  return {vgg_resize(0), CenterCrop{.size = {size, size}, .rounding = Rounding::down}, vgg_means};
}

Recipe cifarnet_train(int size) {
  return Recipe{Pad{.pixels = 4},
                RandomCrop{.size = {size, size}},
                RandomFlip{},
                RandomBrightness{.max_delta = 63},
                RandomContrast{.factor = {0.2, 1.8}},
                Standardize{}}
      .keeping_grey();
}

Recipe cifarnet_eval(int size) {
  return Recipe{CropOrPad{.size = {size, size}}, Standardize{}}.keeping_grey();
}

Recipe lenet(int size) {
  return Recipe{CropOrPad{.size = {size, size}}, around(128)}.keeping_grey();
}

Recipe segmentation_train(int size) {
  return {RandomResizedCrop{.size = {size, size}, .area = {0.25, 1}}, RandomFlip{},
          imagenet_statistics};
}

Recipe segmentation_eval(int size) {
  return {Letterbox{{size, size}, imagenet_mean_colour}, imagenet_statistics};
}

Recipe detection_train(int size) {
  return {RandomPhotometricDistort{},
          RandomZoomOut{imagenet_mean_colour},
          RandomIoUCrop{},
          Resize{{size, size}},
          RandomFlip{},
          DropSmallBoxes{},
          to_unit_range};
}

Recipe detection_mosaic(int size, double probability) {
  const Mosaic mosaic{size, probability};
  // The canvas is twice as large as the result, so the shifts are half as much of it.
  return {mosaic,
          RandomAffine{.translate_x = 0.05,
                       .translate_y = 0.05,
                       .scale = {0.5, 1.5},
                       .bilinear = true,
                       .fill = mosaic.fill},
          CenterCrop{{size, size}},
          RandomPhotometricDistort{},
          RandomFlip{},
          DropSmallBoxes{2, 4},
          to_unit_range};
}

Recipe detection_eval(int size) {
  return {Resize{{size, size}}, to_unit_range};
}

Recipe clip_train(int size) {
  return {RandomResizedCrop{.size = {size, size}, .area = {0.9, 1}, .filter = Filter::bicubic},
          clip_statistics};
}

Recipe clip_eval(int size) {
  return {ResizeShortSide{.side = size, .filter = Filter::bicubic}, CenterCrop{{size, size}},
          clip_statistics};
}

std::vector<Recipe> simclr_views(int size) {
  const Recipe view{RandomResizedCrop{{size, size}},
                    RandomFlip{},
                    RandomApply{{ColorJitter{0.8, 0.8, 0.8, 0.2}}, 0.8},
                    RandomGrayscale{0.2},
                    RandomApply{{GaussianBlur{(2 * (size / 20)) + 1}}, 0.5},
                    imagenet_statistics};
  return {view, view};
}

std::vector<Recipe> dino_views(int size) {
  std::vector views{dino_view(size, {0.32, 1}, 1, 0), dino_view(size, {0.32, 1}, 0.1, 0.2)};
  views.resize(10, dino_view(std::max(size * 3 / 7, 1), {0.05, 0.32}, 0.5, 0));
  return views;
}

Recipe none() {
  return {};
}

namespace {

struct Entry {
  std::string_view name;
  Recipe (*train)(int size);
  Recipe (*eval)(int size);
  int size;
};

Recipe decode_only(int /*size*/) {
  return none();
}

constexpr auto entries = std::to_array<Entry>({
    {"imagenet", imagenet_train, imagenet_eval, 224},
    {"inception", inception_train, inception_eval, 299},
    {"vgg", vgg_train, vgg_eval, 224},
    {"cifarnet", cifarnet_train, cifarnet_eval, 32},
    {"lenet", lenet, lenet, 28},
    {"none", decode_only, decode_only, 0},
    {"segmentation", segmentation_train, segmentation_eval, 512},
    {"detection", detection_train, detection_eval, 512},
    {"clip", clip_train, clip_eval, 224},
    {"simclr", [](int size) { return simclr_views(size)[0]; }, imagenet_eval, 224},
    {"dino", [](int size) { return dino_views(size)[0]; }, imagenet_eval, 224},

    // torchvision's models.
    {"resnet18", imagenet_train, imagenet_eval, 224},
    {"resnet34", imagenet_train, imagenet_eval, 224},
    {"resnet50", imagenet_train, imagenet_eval, 224},
    {"resnet101", imagenet_train, imagenet_eval, 224},
    {"resnet152", imagenet_train, imagenet_eval, 224},

    // Slim's models.
    {"inception_v1", inception_train, inception_eval, 224},
    {"inception_v2", inception_train, inception_eval, 224},
    {"inception_v3", inception_train, inception_eval, 299},
    {"inception_v4", inception_train, inception_eval, 299},
    {"inception_resnet_v2", inception_train, inception_eval, 299},
    {"mobilenet_v1", inception_train, inception_eval, 224},
    {"mobilenet_v2", inception_train, inception_eval, 224},
    {"mobilenet_v2_035", inception_train, inception_eval, 224},
    {"mobilenet_v2_140", inception_train, inception_eval, 224},
    {"mobilenet_v3_small", inception_train, inception_eval, 224},
    {"mobilenet_v3_large", inception_train, inception_eval, 224},
    {"mobilenet_v3_small_minimalistic", inception_train, inception_eval, 224},
    {"mobilenet_v3_large_minimalistic", inception_train, inception_eval, 224},
    {"mobilenet_edgetpu", inception_train, inception_eval, 224},
    {"mobilenet_edgetpu_075", inception_train, inception_eval, 224},
    {"nasnet_mobile", inception_train, inception_eval, 224},
    {"nasnet_large", inception_train, inception_eval, 331},
    {"pnasnet_mobile", inception_train, inception_eval, 224},
    {"pnasnet_large", inception_train, inception_eval, 331},
    {"vgg_a", vgg_train, vgg_eval, 224},
    {"vgg_16", vgg_train, vgg_eval, 224},
    {"vgg_19", vgg_train, vgg_eval, 224},
    {"resnet_v1_50", vgg_train, vgg_eval, 224},
    {"resnet_v1_101", vgg_train, vgg_eval, 224},
    {"resnet_v1_152", vgg_train, vgg_eval, 224},
    {"resnet_v1_200", vgg_train, vgg_eval, 224},
    {"resnet_v2_50", vgg_train, vgg_eval, 224},
    {"resnet_v2_101", vgg_train, vgg_eval, 224},
    {"resnet_v2_152", vgg_train, vgg_eval, 224},
    {"resnet_v2_200", vgg_train, vgg_eval, 224},
});

}  // namespace

Recipe named_recipe(std::string_view name, const RecipeOptions& options) {
  std::vector<std::string> known;
  for (const Entry& entry : entries) {
    if (entry.name == name) {
      const int size = options.image_size != 0 ? options.image_size : entry.size;
      return options.is_training ? entry.train(size) : entry.eval(size);
    }
    known.emplace_back(entry.name);
  }
  stoker::detail::throw_unknown_name("preprocessing", name, known);
}

std::vector<Recipe> named_views(std::string_view name, const RecipeOptions& options) {
  if (!options.is_training || (name != "simclr" && name != "dino")) return {};
  const int size = named_recipe(name, options).output(3).height;
  return name == "simclr" ? simclr_views(size) : dino_views(size);
}

}  // namespace stoker::image
