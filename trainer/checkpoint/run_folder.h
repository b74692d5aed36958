#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/pipeline/io/folder_lock.h"
#include "stoker/trainer/checkpoint.h"

namespace stoker::detail {

/// A `train_dir`, which no other run can have while this lives. It holds the checkpoints, `best/`
/// with the one that validated best, TensorBoard's events, and `finished` once the run has ended.
class RunFolder {
 public:
  using Notice = std::function<void(const std::string&)>;

  /// Makes the folder at once, since ten minutes into the run is late to learn that it cannot be.
  /// Throws ConfigError if it cannot be written to, or another run has it.
  RunFolder(std::filesystem::path path, Notice notice);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  /// What was made here and is still empty is removed again.
  ~RunFolder();

  /// The newest sound checkpoint. Damaged newer ones are set aside, or they would count as those
  /// worth keeping. Throws ConfigError if the run would replace files that are not Stoker's.
  std::optional<Checkpoint> resume();
  std::filesystem::path save(const Checkpoint& checkpoint, std::size_t keep);

  /// Returns the best checkpoint without its arrays, or nothing if it is missing or damaged.
  std::optional<Checkpoint> best() const;
  std::filesystem::path save_best(const Checkpoint& checkpoint);

  void mark_finished(bool finished) const;
  static bool is_finished(const std::filesystem::path& folder);

  /// Says whose folder this is until the first save does, or the run ends. So only a kill leaves
  /// it.
  void claim(const std::string& identity) const;
  static bool is_claimed_by(const std::filesystem::path& folder, const std::string& identity);

 private:
  void make();
  void lock();
  void refuse_foreign(std::uint64_t first_step) const;

  std::filesystem::path path_;
  Notice notice_;
  std::vector<std::filesystem::path> made_;  // The deepest first.
  std::optional<FolderLock> lock_;
};

std::filesystem::path best_folder(const std::filesystem::path& train_dir);

}  // namespace stoker::detail
