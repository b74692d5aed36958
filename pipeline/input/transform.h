#pragma once

#include <memory>
#include <optional>
#include <string>

#include "stoker/pipeline/core/data_traits.h"
#include "stoker/pipeline/input.h"

namespace stoker::detail {

struct InputTransform {
  std::shared_ptr<const Transform> transform;
  std::optional<image::Normalize> normalize;
  /// These decide which options apply, and a refusal calls the samples by the `description`.
  Traits traits;
  std::string description;
};

/// Whether the batches will be `image` and `label`.
bool gives_labelled_images(const InputOptions& options, const DataInfo& data);

/// What makes samples of the data's records. Fills in the choices that `options` leave to the data.
/// `own` takes the place of the built-in recipe.
InputTransform resolve_transform(InputOptions& options, const DataInfo& data,
                                 const std::optional<image::Recipe>& own);

}  // namespace stoker::detail
