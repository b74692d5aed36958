#include "stoker/python/binding/recipe.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/image/detail/plan.h"
#include "stoker/pipeline/image/recipe.h"
#include "stoker/runtime/error.h"

namespace stoker::python {
namespace {

template <class Choice>
Choice choose(const char* kind, nb::handle name,
              const std::vector<std::pair<std::string, Choice>>& choices) {
  const std::string text = from_text(nb::str(name));
  std::vector<std::string> known;
  for (const auto& [word, choice] : choices) {
    if (word == text) return choice;
    known.push_back(word);
  }
  detail::throw_unknown_name(kind, text, known);
}

image::Operation operation_of(nb::handle operation);

// One field of an operation in stoker/image.py. It becomes whichever type the C++ field has.
class Setting {
 public:
  Setting(nb::handle operation, const char* name)
      : value_(operation.attr(name)), operation_(operation), name_(name) {}

  template <class T>
  operator T() const {
    if constexpr (std::is_same_v<T, image::Size>) {
      int side = 0;
      if (nb::try_cast(value_, side)) return {side, side};
      const auto [height, width] = as<std::array<int, 2>>();
      return {height, width};
    } else if constexpr (std::is_same_v<T, image::Range>) {
      const auto [low, high] = as<std::array<double, 2>>();
      return {low, high};
    } else if constexpr (std::is_same_v<T, image::Colour>) {
      std::uint8_t level = 0;
      return nb::try_cast(value_, level) ? T{level, level, level} : as<T>();
    } else if constexpr (std::is_same_v<T, std::vector<image::Operation>>) {
      T operations;
      for (const nb::handle step : value_) operations.push_back(operation_of(step));
      return operations;
    } else if constexpr (std::is_same_v<T, image::Filter>) {
      return choose<T>("filter", value_,
                       {{"antialiased", T::antialiased},
                        {"tf1_bilinear", T::tf1_bilinear},
                        {"bicubic", T::bicubic},
                        {"nearest", T::nearest}});
    } else if constexpr (std::is_same_v<T, image::Rounding>) {
      return choose<T>("rounding", value_, {{"down", T::down}, {"nearest", T::nearest}});
    } else {
      return as<T>();
    }
  }

 private:
  template <class T>
  T as() const {
    T result{};
    if (nb::try_cast(value_, result)) return result;
    throw ConfigError(from_text(nb::repr(operation_)) + " has the wrong kind of value for " +
                      name_);
  }

  nb::object value_;
  nb::handle operation_;
  const char* name_;
};

std::optional<image::Operation> geometry_of(const std::string& kind, nb::handle operation) {
  using namespace image;
  const auto at = [&](const char* name) { return Setting(operation, name); };
  if (kind == "RandomResizedCrop")
    return RandomResizedCrop{at("size"), at("area"), at("ratio"), at("filter")};
  if (kind == "DistortedBoxCrop")
    return DistortedBoxCrop{at("area"), at("ratio"), at("min_covered"), at("attempts")};
  if (kind == "CenterCrop") return CenterCrop{at("size"), at("rounding"), at("pads")};
  if (kind == "CentralFraction") return CentralFraction{.fraction = at("fraction")};
  if (kind == "RandomCrop") return RandomCrop{at("size"), at("pads"), at("fill")};
  if (kind == "CropOrPad") return CropOrPad{.size = at("size")};
  if (kind == "Pad") return Pad{at("pixels"), at("fill")};
  if (kind == "Resize") return Resize{at("size"), at("filter")};
  if (kind == "ShrinkToFit") return ShrinkToFit{at("size"), at("filter")};
  if (kind == "ResizeShortSide")
    return ResizeShortSide{at("side"), at("max_side"), at("filter"), at("rounding")};
  if (kind == "RandomFlip") return RandomFlip{.probability = at("probability")};
  if (kind == "RandomVerticalFlip") return RandomVerticalFlip{.probability = at("probability")};
  if (kind == "Letterbox") return Letterbox{at("size"), at("fill"), at("centred"), at("filter")};
  if (kind == "PadToMultiple") return PadToMultiple{at("multiple"), at("fill")};
  if (kind == "RandomShortestSize")
    return RandomShortestSize{at("sides"), at("max_side"), at("filter")};
  if (kind == "ScaleJitter") return ScaleJitter{at("size"), at("factor"), at("filter")};
  if (kind == "RandomZoomOut") return RandomZoomOut{at("fill"), at("factor"), at("probability")};
  if (kind == "RandomIoUCrop")
    return RandomIoUCrop{at("sides"), at("ratio"), at("thresholds"), at("attempts")};
  if (kind == "RandomAffine")
    return RandomAffine{at("degrees"), at("translate_x"), at("translate_y"), at("scale"),
                        at("shear_x"), at("shear_y"),     at("bilinear"),    at("fill")};
  if (kind == "RandomRotation")
    return RandomRotation{at("degrees"), at("expands"), at("bilinear"), at("fill")};
  if (kind == "RandomPerspective")
    return RandomPerspective{at("distortion"), at("probability"), at("bilinear"), at("fill")};
  if (kind == "Mosaic") return Mosaic{at("side"), at("probability"), at("fill")};
  if (kind == "DropSmallBoxes") return DropSmallBoxes{at("min_side"), at("min_area")};
  return std::nullopt;
}

image::Operation operation_of(nb::handle operation) {
  using namespace image;
  const auto at = [&](const char* name) { return Setting(operation, name); };
  const std::string kind = from_text(operation.type().attr("__name__"));
  if (auto geometry = geometry_of(kind, operation)) return std::move(*geometry);
  if (kind == "ColorJitter")
    return ColorJitter{at("brightness"), at("contrast"), at("saturation"), at("hue")};
  if (kind == "RandAugment") return RandAugment{at("num_ops"), at("magnitude")};
  if (kind == "TrivialAugmentWide") return TrivialAugmentWide{};
  if (kind == "RandomBrightness") return RandomBrightness{.max_delta = at("max_delta")};
  if (kind == "RandomSaturation") return RandomSaturation{.factor = at("factor")};
  if (kind == "RandomContrast") return RandomContrast{.factor = at("factor")};
  if (kind == "RandomHue") return RandomHue{.max_delta = at("max_delta")};
  if (kind == "Clamp") return Clamp{at("low"), at("high")};
  if (kind == "Grayscale") return Grayscale{};
  if (kind == "Normalize") return Normalize{at("mean"), at("deviation")};
  if (kind == "Standardize") return Standardize{};
  if (kind == "RandomErasing") return RandomErasing{at("probability"), at("area"), at("ratio")};
  if (kind == "RandomPhotometricDistort")
    return RandomPhotometricDistort{at("brightness"), at("contrast"), at("saturation"), at("hue"),
                                    at("probability")};
  if (kind == "GaussianBlur") return GaussianBlur{at("kernel_size"), at("sigma")};
  if (kind == "RandomGrayscale") return RandomGrayscale{.probability = at("probability")};
  if (kind == "RandomSolarize") return RandomSolarize{at("threshold"), at("probability")};
  if (kind == "RandomApply") return RandomApply{at("operations"), at("probability")};
  if (kind == "RandomChoice") return RandomChoice{at("operations"), at("weights")};
  throw ConfigError(from_text(nb::repr(operation)) +
                    " is none of stoker.image's operations. A function of your own goes in a map.");
}

image::Recipe with_dtype(const image::Recipe& recipe, nb::handle name) {
  return recipe.with_dtype(choose<DType>("type", name,
                                         {{"float32", DType::float32},
                                          {"float16", DType::float16},
                                          {"bfloat16", DType::bfloat16},
                                          {"uint8", DType::uint8}}));
}

image::Recipe with_layout(const image::Recipe& recipe, nb::handle name) {
  using image::Layout;
  return recipe.with_layout(choose<Layout>(
      "layout", name,
      {{"channels_first", Layout::channels_first}, {"channels_last", Layout::channels_last}}));
}

}  // namespace

void bind_recipe(nb::module_& module) {
  using image::Recipe;
  nb::class_<Recipe>(module, "Recipe",
                     "What is done to each image after decoding. It never changes.")
      .def("__init__",
           [](Recipe* self, const nb::args& steps) {
             std::vector<image::Operation> operations;
             for (const nb::handle step : steps) operations.push_back(operation_of(step));
             new (self) Recipe(std::move(operations));
           })
      .def(
          "then",
          [](const Recipe& recipe, nb::handle step) { return recipe.then(operation_of(step)); },
          nb::arg("operation"))
      .def("__call__",
           [](nb::handle self, const nb::args& arguments, const nb::kwargs& named) {
             return nb::module_::import_("stoker._picture")
                 .attr("apply_recipe")(self, *arguments, **named);
           })
      .def("keeping_grey", &Recipe::keeping_grey)
      .def("with_dtype", with_dtype, nb::arg("dtype"))
      .def("with_layout", with_layout, nb::arg("layout"))
      .def(
          "with_decoding",
          [](const Recipe& recipe, bool dct_scaling, bool fast_idct, bool exif_orientation,
             bool palette_indices, std::int64_t max_pixels,
             std::optional<std::array<std::uint8_t, 3>> background, int bits_in_use) {
            return recipe.with_decoding({dct_scaling, fast_idct, exif_orientation, palette_indices,
                                         max_pixels, background, bits_in_use});
          },
          nb::kw_only(), nb::arg("dct_scaling") = false, nb::arg("fast_idct") = false,
          nb::arg("exif_orientation") = false, nb::arg("palette_indices") = false,
          nb::arg("max_pixels") = image::Decoding{}.max_pixels, nb::arg("background") = nb::none(),
          nb::arg("bits_in_use") = 0)
      .def("deferred_normalize", [](const Recipe& recipe) -> nb::object {
        const auto left = recipe.deferred_normalize();
        if (!left) return nb::none();
        return nb::module_::import_("stoker.image").attr("Normalize")(left->mean, left->deviation);
      });
  module.def("check_recipe", [](const Recipe& recipe, int channels, bool has_targets) {
    recipe.output(channels);
    if (!has_targets) image::detail::check_needs_no_targets(recipe);
  });
  module.def("named_recipe", [](const std::string& name, int size, bool is_training) {
    return image::named_recipe(name, {size, is_training});
  });
}

}  // namespace stoker::python
