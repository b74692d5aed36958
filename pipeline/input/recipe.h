#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/image/recipe.h"
#include "stoker/pipeline/input.h"

namespace stoker::detail {

struct InputRecipe {
  image::Recipe recipe;
  std::optional<image::Normalize> normalize;
};

/// Returns the recipe that `options` describe, and fills in the choices that they leave to the
/// data. They must have passed `check_options`. With `own`, they say only how images are decoded
/// and stored.
InputRecipe resolve_recipe(InputOptions& options, const DataInfo& data,
                           const std::optional<image::Recipe>& own = std::nullopt);

/// The views of `simclr` or `dino`, with the options' changes to them.
std::vector<image::Recipe> built_in_views(const InputOptions& options);

/// How `options` say that image files are decoded. Throws ConfigError for an unknown colour.
image::Decoding decoding_of(const InputOptions& options);

/// Whether the recipe of this name only crops and pads, and so leaves any resizing to `resize`.
bool only_crops(std::string_view preprocessing_name);

/// For `Input::options`: "random crop, flip", or "no augmentation".
std::string augmentation_words(const InputOptions& resolved);

}  // namespace stoker::detail
