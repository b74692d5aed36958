#pragma once

#include <cstddef>
#include <vector>

#include "stoker/pipeline/core/batch.h"
#include "stoker/pipeline/image/mixing.h"
#include "stoker/pipeline/image/recipe.h"
#include "stoker/pipeline/transform.h"
#include "stoker/runtime/flow.h"

namespace stoker::image::detail {

/// Throws ConfigError for an alpha out of range. Returns whether either method is on.
bool check(const MixOptions& options);

/// The fields that mixing adds to a batch.
std::vector<Field> mixing_fields();

/// Adds the stage `mix`, which works in place, on many batches at once. So the batches must come
/// straight from their transform, whose images are `output`, and share their memory with nobody.
Flow<Batch> mixed(Flow<Batch> batches, const MixOptions& options, const Output& output,
                  std::size_t num_clones, std::size_t concurrency);

}  // namespace stoker::image::detail
