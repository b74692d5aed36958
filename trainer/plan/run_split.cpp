#include "stoker/trainer/plan/run_split.h"

#include <string>
#include <system_error>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/input/presets.h"
#include "stoker/pipeline/io/parse_value.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/pipeline/layout/saved_reading.h"
#include "stoker/pipeline/layout/split_names.h"
#include "stoker/trainer/plan/file_marks.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

bool has_record_files(const Catalog& data) {
  return !data.info().holds_out_files;
}

// Nothing if the checkpoint does not tell. Where the task has no split, the flags are all there is.
std::optional<RunSplit> stored_split(const Checkpoint& checkpoint, const Catalog& data) {
  if (checkpoint.task.empty()) return std::nullopt;
  const bool is_classifier = preset_for(data.info()) == nullptr;
  if (is_classifier) {
    if (std::optional<RunSplit> split = parse_classifier(checkpoint.task).split) return split;
  }
  const auto flag = checkpoint.settings.find("validation_split");
  if (flag == checkpoint.settings.end())
    return !is_classifier || checkpoint.settings.empty() ? std::nullopt : std::optional(RunSplit());
  RunSplit split{.split_by = "name"};
  // A flag that was given twice has both values, and the last counts.
  parse_value(flag->second.substr(flag->second.rfind(' ') + 1), split.validation_split);
  return split;
}

bool is_position_in(const Catalog& data, const Checkpoint& checkpoint) {
  try {
    return is_state_of(data, checkpoint.position);
  } catch (const Error&) {
    return false;
  }
}

bool names_same_data(const RunSettings& settings, const InputOptions& input) {
  const auto then = settings.find(input.data.empty() ? "dataset_dir" : "data");
  if (then == settings.end()) return false;
  const std::string now =
      input.data.empty() ? input.dataset_dir : fmt::to_string(fmt::join(input.data, " "));
  std::error_code absent;
  return then->second == without_secrets(now) || fs::equivalent(then->second, now, absent);
}

FileComparison compare_with_run(const RunSplit& split, const Checkpoint& checkpoint,
                                const Catalog& data, const InputOptions& input) {
  if (!split.files.empty()) return compare_files(split.files, 1 - split.validation_split, data);
  const bool unchanged = is_position_in(data, checkpoint);
  // With no marks any change may be of the names, unless the user vouches for those.
  return {.shared = unchanged || names_same_data(checkpoint.settings, input),
          .renamed = !unchanged && has_record_files(data) && input.split_by != "name"};
}

void check_no_record_moved(const RunSplit& split, const FileComparison& files,
                           const fs::path& folder, std::string_view way_out) {
  if (files.cut_anew) {
    throw ConfigError(fmt::format(
        "the shards have been replaced or cut anew since {} was trained, so records that it has "
        "trained on may now be held out. Use the shards that it had, or {}.",
        folder.string(), way_out));
  }
  if (!files.renamed || split.split_by != "name") return;
  throw ConfigError(fmt::format(
      "{} held records out by the names of their shards, and the shards have changed. {}, or {}.",
      folder.string(),
      split.files.empty() ? "Pass --split_by=name if those that it had still have their names"
                          : "Give them their old names",
      way_out));
}

void take_rule(const RunSplit& split, const fs::path& folder, InputOptions& input) {
  if (input.split_by.empty()) input.split_by = split.split_by;
  if (input.split_by == split.split_by) return;
  throw ConfigError(fmt::format(
      "{} held records out with --split_by={}, and --split_by={} would move them across. Leave the "
      "flag out.",
      folder.string(), split.split_by, input.split_by));
}

// A run may go on with more data, but not with a split that it has held out so far.
void check_reads_nothing_held_out(const RunSplit& split, const fs::path& folder,
                                  const Catalog& data) {
  if (split.name.empty()) return;
  const std::string trained_on = fmt::format(", {}, ", split.name);
  for (const DataLayout::Split& now : data.layout().splits) {
    if (!now.is_read || !is_held_out(now.role)) continue;
    if (trained_on.find(fmt::format(", {}, ", now.name)) != std::string::npos) continue;
    throw ConfigError(fmt::format(
        "{0} is of a run on the split {1}, and would go on with the split {2}, which it has held "
        "out. Name the data as before, or choose another --train_dir and start from these weights "
        "with --checkpoint_path={0}.",
        folder.string(), split.name, now.name));
  }
}

}  // namespace

RunSplit split_of(const Catalog& data, const InputOptions& input) {
  if (input.validation_split == 0) return {.name = data.layout().splits_read()};
  return {.validation_split = input.validation_split,
          .split_by = input.split_by == "name" || !has_record_files(data) ? "name" : "content",
          .name = data.layout().splits_read(),
          .files = file_marks(data)};
}

void keep_split(const Checkpoint& resumed, const fs::path& folder, const Catalog& data,
                InputOptions& input) {
  const std::optional<RunSplit> split = stored_split(resumed, data);
  if (!split) return;
  check_reads_nothing_held_out(*split, folder, data);
  if (split->validation_split != input.validation_split) {
    throw ConfigError(fmt::format(
        "{0} is of a run with --validation_split={1}, not {2}. Going on would move records between "
        "training and validation. Pass --validation_split={1}, or choose another --train_dir.",
        folder.string(), split->validation_split, input.validation_split));
  }
  if (split->validation_split == 0 || !has_record_files(data)) return;
  check_no_record_moved(*split, compare_with_run(*split, resumed, data, input), folder,
                        "choose another --train_dir");
  take_rule(*split, folder, input);
}

bool take_split(const Checkpoint& trained, const Catalog& data, EvaluationRequest& request) {
  InputOptions& input = request.input;
  const bool chosen = input.validation_split > 0;
  if (input.is_training || (!chosen && !request.takes_run_split)) return false;
  const std::optional<RunSplit> split = stored_split(trained, data);
  if (!split || (!chosen && split->validation_split == 0)) return false;
  if (data.layout().is_held_out && data.layout().splits_read() != split->name) return false;
  const FileComparison files = compare_with_run(*split, trained, data, input);
  if (!files.shared) return false;

  const fs::path& run = request.checkpoint_path;
  if (input.validation_split > split->validation_split) {
    throw ConfigError(fmt::format(
        "{} was trained on this data with --validation_split={}, so it has trained on records that "
        "--validation_split={} would score. Leave the flag out.",
        run.string(), split->validation_split, input.validation_split));
  }
  if (has_record_files(data)) {
    check_no_record_moved(*split, files, run, "score them all with --validation_split=0");
    take_rule(*split, run, input);
  }
  if (chosen) return true;
  input.validation_split = split->validation_split;
  if (request.on_notice) {
    request.on_notice(fmt::format(
        "the run was trained on this data, so only the share of {} that it held out is scored. "
        "--validation_split=0 scores all.",
        split->validation_split));
  }
  return true;
}

}  // namespace stoker::detail
