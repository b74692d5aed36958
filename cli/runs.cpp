#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "stoker/cli/command.h"
#include "stoker/cli/runs/run.h"
#include "stoker/cli/runs/run_files.h"
#include "stoker/cli/tables.h"
#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/io/folder_lock.h"
#include "stoker/pipeline/io/run_folder_names.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"
#include "stoker/runtime/messages/units.h"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

// Since anything was last written there.
double age_in_seconds(const fs::path& folder) {
  auto newest = fs::file_time_type::min();
  for (const fs::path& entry : entries_of(folder)) {
    std::error_code gone;
    newest = std::max(newest, fs::last_write_time(entry, gone));
  }
  const auto now = fs::file_time_type::clock::now();
  return newest == fs::file_time_type::min()
             ? 0
             : std::chrono::duration<double>(now - std::min(newest, now)).count();
}

std::string state_of(const fs::path& folder) {
  if (!is_own_run(folder)) return "foreign";
  if (is_in_progress(folder)) return "running";
  std::error_code absent;
  return fs::exists(folder / detail::run_names::finished, absent) ? "finished" : "stopped";
}

Report list_runs(const std::vector<std::string>& folders) {
  Report report{{{"runs", Json::array()}}};
  std::vector<std::vector<std::string>> rows{
      {"run", "state", "last metrics", "step", "age", "size"}};
  for (const Run& run : find_runs(folders)) {
    const std::optional<std::int64_t> step = run.step();
    const std::string state = state_of(run.folder);
    const double age = age_in_seconds(run.folder);
    const std::uint64_t bytes = bytes_below(run.folder);
    Json metrics = Json::object();
    for (const auto& [tag, curve] : run.log.curves) metrics[tag] = curve.back().value;
    std::vector<std::string> headline = run.headline_tags();
    for (std::string& tag : headline) tag += " " + metric_text(metrics[tag]);
    report.json["runs"].push_back({{"name", run.name},
                                   {"path", run.folder.string()},
                                   {"state", state},
                                   {"step", step ? Json(*step) : Json()},
                                   {"age_seconds", age},
                                   {"bytes", bytes},
                                   {"metrics", metrics}});
    rows.push_back({run.name, state, fmt::to_string(fmt::join(headline, ", ")),
                    step >= 0 ? with_commas(*step) : "", duration_words(age),
                    detail::format_bytes(bytes)});
  }
  report.text = rows.size() > 1
                    ? format_table(rows, 3)
                    : fmt::format("There is no run in {}.\n", fmt::join(folders, " or "));
  return report;
}

[[noreturn]] void refuse_in_progress(const fs::path& folder) {
  throw ConfigError(fmt::format("{} is in progress. Stop it first.", folder.string()));
}

void require_deletable(const fs::path& folder) {
  if (is_in_progress(folder)) refuse_in_progress(folder);
  std::error_code absent;
  if (const fs::path real = fs::canonical(folder, absent);
      real.filename() == detail::run_names::best && is_own_run(real.parent_path())) {
    throw ConfigError(
        fmt::format("{} is part of a run. Name the run's own folder.", folder.string()));
  }
  if (is_own_run(folder)) return;
  if (!fs::is_directory(folder, absent)) {
    const fs::path listed = "runs" / folder;
    throw ConfigError(
        fmt::format("there is no folder {}.{}", folder.string(),
                    is_own_run(listed) ? " Did you mean " + listed.string() + "?" : ""));
  }
  throw ConfigError(
      fmt::format("{} is no run of Stoker's: it has none of its checkpoints or event files. Name a "
                  "run's own folder, and not one above it.",
                  folder.string()));
}

bool user_agrees(const std::vector<fs::path>& folders) {
  for (const fs::path& folder : folders) {
    notice(fmt::format("  {}: {}, {}", folder.string(), counted(own_files(folder).size(), "file"),
                       detail::format_bytes(bytes_below(folder))));
  }
  std::fputs(fmt::format("Delete {} for good, with all checkpoints? [y/N] ",
                         counted(folders.size(), "run"))
                 .c_str(),
             stderr);
  std::string line;
  const bool answered = !std::getline(std::cin, line).fail();
  if (!answered || isatty(STDIN_FILENO) == 0) notice("");
  if (!answered)
    throw ConfigError(
        "there was no answer, so nothing is deleted. Pass --yes to skip the question.");
  const std::string_view answer = detail::trim(line);
  return answer == "y" || answer == "Y" || answer == "yes" || answer == "Yes";
}

// The lock keeps a run from starting there meanwhile.
void delete_files(const fs::path& folder) {
  using detail::FolderLock;
  const FolderLock lock(folder, std::chrono::milliseconds(200));
  if (lock.state() == FolderLock::State::taken_by_another) refuse_in_progress(folder);
  if (lock.state() != FolderLock::State::held) {
    throw Error(fmt::format("cannot lock {} ({}), so it is left as it is.", folder.string(),
                            lock.reason().message()));
  }
  for (const fs::path& file : own_files(folder)) {
    std::error_code error;
    fs::remove(file, error);
    if (error) throw Error(fmt::format("cannot remove {}: {}", file.string(), error.message()));
  }
}

Report delete_runs(const std::vector<std::string>& given, bool agreed) {
  if (given.empty()) throw ConfigError("name the runs to delete: stoker runs delete DIR...");
  std::vector<fs::path> folders;
  for (const std::string& each : given) {
    const fs::path folder = detail::parse_path(each);
    require_deletable(folder);
    if (std::ranges::none_of(folders,
                             [&](const fs::path& other) { return fs::equivalent(folder, other); }))
      folders.push_back(folder);
  }
  Report report{{{"deleted", Json::array()}, {"kept", Json::array()}}};
  if (!agreed && !user_agrees(folders)) return {report.json, "Nothing is deleted.\n", 1};
  for (const fs::path& folder : folders) {
    require_deletable(folder);  // The answer may have been long in coming.
    delete_files(folder);
    for (const fs::path& if_empty : {folder / detail::run_names::best, folder / "eval", folder})
      rmdir(if_empty.c_str());
    report.json["deleted"].push_back(folder.string());
    report.text += fmt::format("Deleted {}.\n", folder.string());
    for (const fs::path& kept : entries_of(folder)) {
      report.json["kept"].push_back(kept.string());
      report.text += fmt::format("  Kept {}, which is not known to be the run's.\n", kept.string());
    }
  }
  return report;
}

class Runs final : public Command {
 public:
  std::string description() const override {
    return "`list` shows the runs in and below each DIR, which is `runs` by default. `delete` "
           "asks, and\n"
           "then removes Stoker's own files from each DIR that is a run and is not in progress.\n\n"
           "  stoker runs list\n"
           "  stoker runs delete runs/lenet-1";
  }

  void declare(Flags& flags) override {
    flags.positionals("list|delete DIR...", words_);
    flags.add("yes", yes_, "Deletes without asking.");
  }

  Report run(const Flags& /*flags*/) override {
    if (words_.empty())
      throw ConfigError("say what to do: stoker runs list DIR, or stoker runs delete DIR");
    const std::vector<std::string> folders(words_.begin() + 1, words_.end());
    if (words_[0] == "list")
      return list_runs(folders.empty() ? std::vector<std::string>{"runs"} : folders);
    if (words_[0] == "delete") return delete_runs(folders, yes_);
    detail::throw_unknown_name("action", words_[0], std::vector<std::string>{"list", "delete"});
  }

 private:
  std::vector<std::string> words_;
  bool yes_ = false;
};

}  // namespace

std::unique_ptr<Command> make_runs() {
  return std::make_unique<Runs>();
}

}  // namespace stoker::cli
