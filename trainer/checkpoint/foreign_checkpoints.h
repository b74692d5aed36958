#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "stoker/trainer/checkpoint/checkpoint_files.h"

// Other programs, and people, give their files the names that Stoker gives its own. Each function
// throws ConfigError for such a file where a save would replace or remove it.

namespace stoker::detail {

/// Checks the files of one step.
void refuse_foreign_files(const CheckpointFiles& files);

/// For a run that will save `first_step` and later ones. Somebody's copy of the weights of an
/// earlier step is safe.
void refuse_foreign_checkpoints(const std::filesystem::path& folder, std::uint64_t first_step);

/// Checks the networks `name-<step>.pb.gz` and `name-swa-<step>.pb.gz` past the newest checkpoint.
void refuse_foreign_networks(const std::filesystem::path& folder, const std::string& name);

}  // namespace stoker::detail
