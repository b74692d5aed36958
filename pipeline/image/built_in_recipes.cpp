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

}  // namespace stoker::image
