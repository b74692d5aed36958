#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "stoker/pipeline/image/recipe.h"
#include "stoker/pipeline/input.h"

namespace stoker::detail {

struct InputRecipe {
  image::Recipe recipe;
  std::optional<image::Normalize> normalize;
};

/// The recipe that `options` describe. Fills in the choices that they leave to the data.
InputRecipe resolve_recipe(InputOptions& options, const DataInfo& data);

/// How `options` say that image files are decoded. Throws ConfigError for an unknown colour.
image::Decoding decoding_of(const InputOptions& options);

/// Whether the recipe of this name only crops and pads, and so leaves any resizing to `resize`.
bool only_crops(std::string_view preprocessing_name);

/// For `Input::options`: "random crop, flip", or "no augmentation".
std::string augmentation_words(const InputOptions& resolved);

/// Throws ConfigError if any setting for images is set. `instead` says what the data is.
void check_nothing_for_images(const InputOptions& options, std::string_view instead);

}  // namespace stoker::detail
