#pragma once

#include <memory>
#include <optional>
#include <span>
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

Traits traits_of_pictures(const DataInfo& data);

/// Whether the batches will be `image` and `label`.
bool gives_labelled_images(const InputOptions& options, const DataInfo& data);

/// What makes samples of the data's records. Fills in the choices that `options` leave to the data.
/// `own` recipes take the place of the built-in one, and several are views.
InputTransform resolve_transform(InputOptions& options,
                                 const std::shared_ptr<const Catalog>& catalog,
                                 std::span<const image::Recipe> own);

}  // namespace stoker::detail
