#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

// The files of the checkpoints in a folder.

namespace stoker::detail {

struct CheckpointFiles {
  explicit CheckpointFiles(const std::filesystem::path& json_file);
  CheckpointFiles(const std::filesystem::path& folder, std::uint64_t step);

  /// The JSON goes first and the optimizer's file last, so that what is left can be recognised.
  /// Throws Error.
  void remove() const;
  /// Keeps a damaged checkpoint's files, under names that end in ".damaged". Throws Error.
  void set_aside() const;

  std::filesystem::path json;
  std::filesystem::path weights;
  std::filesystem::path averages;
  std::filesystem::path optimizer_state;
};

/// Returns the steps of the folder's complete checkpoints, in ascending order.
std::vector<std::uint64_t> saved_steps(const std::filesystem::path& folder);

/// Removes what a save or a removal left when its process was killed.
void remove_leftovers(const std::filesystem::path& folder);

/// The folder or the file that a user's `--checkpoint_path` means. Throws ConfigError, which says
/// what to do with weights in a format that Stoker does not read.
std::filesystem::path resolve_checkpoint_path(const std::filesystem::path& path);

/// The model's name, such as "timm/resnet18.a1_in1k", for a file in Hugging Face's cache, and else
/// nothing.
std::string hub_name_of(const std::filesystem::path& file);

/// Whether TensorFlow has saved checkpoints there.
bool holds_tensorflow_checkpoint(const std::filesystem::path& folder);

}  // namespace stoker::detail
