#include "stoker/trainer/plan/run_choice.h"

#include <set>
#include <system_error>

#include <fmt/format.h>

#include "stoker/pipeline/input/options/table.h"
#include "stoker/tools/summary/batches.h"
#include "stoker/trainer/checkpoint/run_folder.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

std::string path_in(const RunSettings& settings, const std::string& name) {
  const auto found = settings.find(name);
  if (found == settings.end()) return "";
  return (fs::path(found->second) / "").lexically_normal().parent_path();
}

// Returns the settings of the folder's run, if it has saved and has not finished.
std::optional<RunSettings> unfinished_settings(const fs::path& folder) {
  if (RunFolder::is_finished(folder) || !newest_checkpoint(folder)) return std::nullopt;
  try {
    return read_checkpoint(folder, CheckpointParts::without_arrays).settings;
  } catch (const Error&) {
    return std::nullopt;  // A run whose checkpoint cannot be read cannot be resumed.
  }
}

}  // namespace

std::string run_identity(const RunSettings& settings) {
  RunSettings decisive = settings;
  std::erase_if(decisive, [](const auto& setting) {
    const Option* option = find_option(setting.first);
    return option != nullptr && !option->changes_batches;
  });
  // These are the trainer's own settings for speed and for saving.
  for (const char* name : {"clone_on_cpu", "deterministic", "max_to_keep", "save_interval_secs",
                           "save_summaries_secs"})
    decisive.erase(name);
  decisive["data"] = path_in(settings, "data");
  return settings_text(decisive);
}

bool starts_elsewhere(const RunSettings& now, const RunSettings& then) {
  const std::string wanted = path_in(now, "checkpoint_path");
  return !wanted.empty() && wanted != path_in(then, "checkpoint_path");
}

std::optional<fs::path> unfinished_run(const fs::path& parent, const RunSettings& settings) {
  const std::string identity = run_identity(settings);
  std::error_code absent;
  const std::set<fs::path> folders(fs::directory_iterator(parent, absent),
                                   fs::directory_iterator{});
  for (const fs::path& folder : folders) {
    const std::optional<RunSettings> stored = unfinished_settings(folder);
    if (stored ? run_identity(*stored) == identity : RunFolder::is_claimed_by(folder, identity))
      return folder;
  }
  return std::nullopt;
}

fs::path new_run(const fs::path& parent, const std::string& model_name, const RunSettings& settings,
                 const std::function<void(const std::string&)>& notice) {
  const auto numbered = [&](int number) {
    return parent / fmt::format("{}-{}", model_name, number);
  };
  int number = 1;
  for (std::error_code unreadable; fs::exists(numbered(number), unreadable);) ++number;
  const fs::path before = numbered(number - 1);
  const std::optional<RunSettings> stored = unfinished_settings(before);
  if (notice && stored && path_in(*stored, "data") == path_in(settings, "data") &&
      !FolderLock::is_taken(before)) {
    notice(
        fmt::format("{0} is unfinished, but had other flags, so this is a new run. "
                    "--train_dir={0} goes on with that one.",
                    before.string()));
  }
  return numbered(number);
}

}  // namespace stoker::detail
