#pragma once

#include "stoker/pipeline/input/options/table.h"

// The groups of the option table, which `option_table` puts in order.

namespace stoker::detail::option_groups {

// In data.cpp.
OptionGroup data();
OptionGroup layout();
OptionGroup limits();
OptionGroup features();

// In order.cpp.
OptionGroup batches();
OptionGroup order();
OptionGroup speed();

// In images.cpp.
OptionGroup images();
OptionGroup decoding();
OptionGroup augmentation();
OptionGroup cache();

// In annotations.cpp.
OptionGroup annotations();

// In tokens.cpp.
OptionGroup tokens();

// In lc0.cpp.
OptionGroup lc0_chunks();

}  // namespace stoker::detail::option_groups
