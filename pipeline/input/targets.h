#pragma once

#include <memory>
#include <span>

#include "stoker/pipeline/input/transform.h"

// The input options for images that come with a mask, objects or a caption, or as several views.

namespace stoker::detail {

/// With the targets that the recipe or the features imply, which decide how data is opened.
AnnotationOptions annotation_options_of(const InputOptions& options);

/// Whether the samples are made by `image::annotated` or by `image::views`.
bool gives_targets_or_views(const InputOptions& options, const DataInfo& data);

/// For those samples. `own` recipes take the place of the built-in one, and several are views.
InputTransform targets_or_views(InputOptions& options, const std::shared_ptr<const Catalog>& data,
                                std::span<const image::Recipe> own);

}  // namespace stoker::detail
