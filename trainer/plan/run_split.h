#pragma once

#include <filesystem>
#include <optional>

#include "stoker/trainer/plan.h"

// Keeps what a run has held out apart from what it has trained on, when it goes on and when it is
// scored.

namespace stoker::detail {

/// What a run on `data` stores of its split. It reads the start of some files if there is one.
RunSplit split_of(const Catalog& data, const InputOptions& input);

/// Gives `input` the rule by which the run in `folder` chose its sides. Throws ConfigError if its
/// share is another, if it would now read a test or validation split, or if the data has changed in
/// a way that moves records across.
void keep_split(const Checkpoint& resumed, const std::filesystem::path& folder, const Catalog& data,
                InputOptions& input);

/// If `data` is what the run was trained on, makes the request read what that run held out, and
/// returns whether the request has changed. `data` has both sides. Throws ConfigError if the
/// request's own split would score records that the run has trained on.
bool take_split(const Checkpoint& trained, const Catalog& data, EvaluationRequest& request);

}  // namespace stoker::detail
