#include "stoker/tools/runs/runs.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "stoker/pipeline/io/run_folder_names.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"
#include "stoker/tools/runs/run_files.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;
using detail::event_files;
using detail::folder_entries;
using detail::is_own_run;
using detail::saved_step;

bool has_own_eval(const fs::path& folder) {
  return is_own_run(folder) && is_own_run(folder / "eval") && !saved_step(folder / "eval");
}

// People link runs into one folder to compare them, so links are followed, but to no folder twice.
void collect_runs(const fs::path& folder, std::set<fs::path>& seen,
                  std::vector<TrainingRun>& runs) {
  std::error_code unreadable;
  if (!seen.insert(fs::canonical(folder, unreadable)).second) return;
  const bool is_own = is_own_run(folder);
  if (is_own || !event_files(folder).empty()) runs.push_back({folder});
  for (const fs::path& entry : folder_entries(folder)) {
    const std::string name = entry.filename();
    if (name.starts_with('.') || !fs::is_directory(entry, unreadable)) continue;
    if ((name == detail::run_names::best && is_own) || (name == "eval" && has_own_eval(folder)))
      continue;
    collect_runs(entry, seen, runs);
  }
}

fs::path whole_path(const fs::path& folder) {
  return (fs::absolute(folder) / "").lexically_normal().parent_path();
}

void give_names(std::vector<TrainingRun>& runs) {
  if (runs.empty()) return;
  fs::path shared = whole_path(runs.front().folder).parent_path();
  for (const TrainingRun& run : runs) {
    const fs::path parent = whole_path(run.folder).parent_path();
    while (*parent.lexically_relative(shared).begin() == "..") shared = shared.parent_path();
  }
  for (TrainingRun& run : runs) run.name = whole_path(run.folder).lexically_relative(shared);
}

// Checkpoints are scored in any order, so an earlier step replaces no later one.
void add_scores(RunLog& log, const fs::path& file) {
  RunLog scored = detail::read_event_files({&file, 1});
  for (const auto& [tag, points] : scored.curves) {
    std::vector<CurvePoint>& curve = log.curves[tag];
    for (const CurvePoint& point : points) {
      const auto [begin, end] = std::ranges::equal_range(curve, point.step, {}, &CurvePoint::step);
      curve.insert(curve.erase(begin, end), point);
    }
  }
  for (auto& [tag, image] : scored.images) log.images[tag] = std::move(image);
  std::ranges::move(scored.problems, std::back_inserter(log.problems));
}

void read_log(TrainingRun& run) {
  run.log = detail::read_event_files(event_files(run.folder));
  if (!has_own_eval(run.folder)) return;
  for (const fs::path& file : event_files(run.folder / "eval")) add_scores(run.log, file);
}

bool mentions(std::string_view tag, std::string_view word) {
  return detail::lower_case(tag).find(word) != std::string::npos;
}

}  // namespace

std::optional<std::int64_t> TrainingRun::step() const {
  std::optional<std::int64_t> last = saved_step(folder);
  for (const auto& [tag, curve] : log.curves)
    last = std::max(last, std::optional(curve.back().step));
  return last;
}

std::vector<std::string> TrainingRun::headline_tags() const {
  std::vector<std::string> tags;
  for (const std::string_view word : {"loss", "acc"}) {
    // Among equal curves, the one with the latest point wins, and then the shortest tag.
    const auto rank = [&](const auto& curve) {
      const auto& [tag, points] = curve;
      return std::tuple(mentions(tag, word), mentions(tag, "train") == (word == "loss"),
                        points.back().step, -std::ssize(tag));
    };
    const auto best = std::ranges::max_element(log.curves, {}, rank);
    if (best != log.curves.end() && mentions(best->first, word)) tags.push_back(best->first);
  }
  if (tags.empty() && !log.curves.empty()) tags.push_back(log.curves.begin()->first);
  return tags;
}

RunState TrainingRun::state() const {
  if (!is_own_run(folder)) return RunState::foreign;
  if (detail::is_in_progress(folder)) return RunState::running;
  std::error_code absent;
  return fs::exists(folder / detail::run_names::finished, absent) ? RunState::finished
                                                                  : RunState::stopped;
}

std::chrono::duration<double> TrainingRun::age() const {
  auto newest = fs::file_time_type::min();
  for (const fs::path& entry : folder_entries(folder)) {
    std::error_code gone;
    newest = std::max(newest, fs::last_write_time(entry, gone));
  }
  if (newest == fs::file_time_type::min()) return {};
  const auto now = fs::file_time_type::clock::now();
  return now - std::min(newest, now);
}

std::uint64_t TrainingRun::bytes() const {
  return detail::bytes_below(folder);
}

std::string to_string(RunState state) {
  constexpr std::array names{"running", "finished", "stopped", "foreign"};
  return names.at(static_cast<std::size_t>(state));
}

std::vector<TrainingRun> find_runs(std::span<const fs::path> folders) {
  std::vector<TrainingRun> runs;
  std::set<fs::path> seen;
  for (const fs::path& folder : folders) {
    std::error_code error;
    if (const fs::directory_iterator probe(folder, error); error) {
      throw ConfigError(
          fmt::format("cannot read the folder {}: {}.", folder.string(), error.message()));
    }
    collect_runs(folder, seen, runs);
  }
  give_names(runs);
  for (TrainingRun& run : runs) read_log(run);
  return runs;
}

}  // namespace stoker
