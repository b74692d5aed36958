#pragma once

#include <memory>
#include <optional>

#include "stoker/pipeline/input.h"

namespace stoker::detail {

struct InputTransform {
  std::shared_ptr<const Transform> transform;
  std::optional<image::Normalize> normalize;
};

/// Whether the batches will be `image` and `label`.
bool gives_labelled_images(const InputOptions& options, const DataInfo& data);

/// What makes samples of the data's records. Fills in the choices that `options` leave to the data.
InputTransform resolve_transform(InputOptions& options, const DataInfo& data);

}  // namespace stoker::detail
