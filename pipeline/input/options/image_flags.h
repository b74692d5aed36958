#pragma once

#include "stoker/pipeline/input.h"
#include "stoker/pipeline/input/options/flags.h"

namespace stoker::detail {

/// Adds the flags that change a recipe: its augmentation, its decoding and its output.
void add_image_flags(Flags& flags, InputOptions& options);

/// Adds those of them without which some pictures cannot be read at all.
void add_decoding_flags(Flags& flags, InputOptions& options);

}  // namespace stoker::detail
