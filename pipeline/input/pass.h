#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "stoker/pipeline/input.h"
#include "stoker/runtime/sampler.h"

namespace stoker::detail {

/// What a host that runs one pipeline after another, as a Python loader does, decides beside the
/// input options.
struct Pass {
  /// That of an earlier pass. A pass's cache outlives it.
  std::optional<Cache> cache;
  /// They take the place of the built-in recipe. More than one are views.
  std::vector<image::Recipe> recipes;
  /// If not, a pass for training has the evaluation's recipe, and is otherwise the same.
  bool augments = true;
  /// Takes the place of the shuffle.
  std::shared_ptr<const Sampler> sampler;
  /// How many records a mixture for training has given before this pass, which goes on from their
  /// state and adds its own epochs to them.
  std::uint64_t mixed_before = 0;
  /// See `ShareOptions`.
  bool avoid_empty = false;
};

Input make_pass(const InputOptions& options, std::shared_ptr<const Catalog> data, Pass pass);

}  // namespace stoker::detail
