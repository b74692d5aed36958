#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "stoker/pipeline/image/recipe.h"

namespace stoker::image::detail {

struct Rehearsed {
  Output output;
  /// The Normalize that no other operation on floats follows.
  std::optional<Normalize> closing;
};

/// Takes an image of unknown size through some operations. Throws ConfigError for a setting out of
/// range, an operation out of place, or with `as_bytes` for values that uint8 cannot hold.
Rehearsed rehearse(std::span<const Operation> operations, int channels, bool as_bytes);

/// "RandomResizedCrop"
std::string_view name_of(const Operation& operation);

}  // namespace stoker::image::detail
