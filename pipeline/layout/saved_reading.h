#pragma once

#include <string>
#include <string_view>

#include "stoker/pipeline/core/catalog.h"

// A fingerprint is one of the files, followed by one of their labels. States from before Stoker
// looked at layouts have only the first part, and were saved under what is now the plain layout.

namespace stoker::detail {

inline constexpr std::string_view labels_mark = ":labels-";

/// See `Catalog::is_same_data`.
bool is_same_reading(const Catalog& data, std::string_view saved_fingerprint);

/// Whether a saved state is of these files with these labels. Throws StateMismatch, with the flags
/// that restore it, if it is of an earlier reading of the same paths.
bool is_state_of(const Catalog& data, std::string_view state);

}  // namespace stoker::detail
