#include "stoker/trainer/checkpoint/run_folder.h"

#include <chrono>
#include <fstream>
#include <iterator>
#include <system_error>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/pipeline/io/run_folder_names.h"
#include "stoker/trainer/checkpoint/checkpoint_files.h"
#include "stoker/trainer/checkpoint/foreign_checkpoints.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

// A killed run's processes take a moment to go, and a script restarts it at once.
constexpr auto lock_patience = std::chrono::seconds(3);

[[noreturn]] void refuse_unwritable(const fs::path& folder, const std::error_code& reason) {
  throw ConfigError(fmt::format("cannot write to {}: {}. Choose another --train_dir.",
                                folder.string(), reason.message()));
}

}  // namespace

RunFolder::RunFolder(fs::path path, Notice notice)
    : path_(std::move(path)), notice_(std::move(notice)) {
  make();
  lock();
}

RunFolder::~RunFolder() {
  unlink((path_ / run_names::claim).c_str());
  lock_.reset();
  for (const fs::path& folder : made_) rmdir(folder.c_str());
}

void RunFolder::make() {
  std::error_code error;
  for (fs::path above = fs::absolute(path_); above.has_relative_path() && !fs::exists(above, error);
       above = above.parent_path()) {
    made_.push_back(above);
  }
  fs::create_directories(path_, error);
  if (error) refuse_unwritable(path_, error);
}

void RunFolder::lock() {
  const FolderLock::State state = lock_.emplace(path_, lock_patience).state();
  if (state == FolderLock::State::unwritable) refuse_unwritable(path_, lock_->reason());
  if (state == FolderLock::State::taken_by_another) {
    throw ConfigError(fmt::format(
        "another run is using {}. Let it end, or choose another --train_dir.", path_.string()));
  }
  if (state == FolderLock::State::unsupported) {
    notice_(fmt::format("{} cannot be locked ({}), so see to it that no other run uses it.",
                        path_.string(), lock_->reason().message()));
  }
}

void RunFolder::refuse_foreign(std::uint64_t first_step) const {
  for (const fs::path& folder : {path_, best_folder(path_)})
    refuse_foreign_checkpoints(folder, first_step);
}

std::optional<Checkpoint> RunFolder::resume() {
  const std::vector<std::uint64_t> steps = saved_steps(path_);
  refuse_foreign(steps.empty() ? 0 : steps.back());
  if (steps.empty()) {
    if (holds_tensorflow_checkpoint(path_)) {
      notice_(fmt::format(
          "{} holds TensorFlow's checkpoints, which Stoker leaves alone and does not resume from.",
          path_.string()));
    }
    return std::nullopt;
  }
  auto newest = steps.rbegin();
  return read_checkpoint(path_, CheckpointParts::all, [&](const Error& damage) {
    CheckpointFiles(path_, *newest++).set_aside();
    notice_(fmt::format("{} That checkpoint is set aside, and the one before it is used.",
                        damage.what()));
  });
}

fs::path RunFolder::save(const Checkpoint& checkpoint, std::size_t keep) {
  remove_leftovers(path_);  // They may be all that fills the disk.
  fs::path json = write_checkpoint(path_, checkpoint);
  unlink((path_ / run_names::claim).c_str());
  prune_checkpoints(path_, keep);
  return json;
}

std::optional<Checkpoint> RunFolder::best() const {
  try {
    Checkpoint best = read_checkpoint(best_folder(path_), CheckpointParts::without_optimizer_state);
    return Checkpoint{.step = best.step, .scores = std::move(best.scores)};
  } catch (const Error&) {
    return std::nullopt;
  }
}

// After a resume, a better one can have fewer steps than the one before.
fs::path RunFolder::save_best(const Checkpoint& checkpoint) {
  const fs::path folder = best_folder(path_);
  fs::path json = write_checkpoint(folder, checkpoint);
  for (const std::uint64_t step : saved_steps(folder)) {
    if (step != checkpoint.step) CheckpointFiles(folder, step).remove();
  }
  remove_leftovers(folder);
  return json;
}

// Only the choice of a default folder and `stoker runs list` depend on it, so a failure is let go.
void RunFolder::mark_finished(bool finished) const {
  const fs::path mark = path_ / run_names::finished;
  if (finished) {
    const std::ofstream made(mark, std::ios::app);
  } else if (std::error_code absent; fs::is_empty(mark, absent)) {
    unlink(mark.c_str());  // One with something in it is somebody's own.
  }
}

bool RunFolder::is_finished(const fs::path& folder) {
  std::error_code absent;
  return fs::exists(folder / run_names::finished, absent);
}

void RunFolder::claim(const std::string& identity) const {
  try {
    write_atomically(path_ / run_names::claim, identity);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): at worst a restart takes a new folder.
  }
}

bool RunFolder::is_claimed_by(const fs::path& folder, const std::string& identity) {
  std::ifstream file(folder / run_names::claim);
  return std::string(std::istreambuf_iterator<char>(file), {}) == identity;
}

fs::path best_folder(const fs::path& train_dir) {
  return train_dir / run_names::best;
}

}  // namespace stoker::detail
