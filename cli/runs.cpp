#include "stoker/cli/runs.h"

#include <algorithm>
#include <cstdio>
#include <iostream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "stoker/cli/command.h"
#include "stoker/cli/tables.h"
#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"
#include "stoker/runtime/messages/units.h"
#include "stoker/tools/runs/deletion.h"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

Report list_runs(const std::vector<std::string>& folders) {
  Report report{{{"runs", Json::array()}}};
  std::vector<std::vector<std::string>> rows{
      {"run", "state", "last metrics", "step", "age", "size"}};
  for (const TrainingRun& run : read_runs(folders)) {
    const std::optional<std::int64_t> step = run.step();
    const std::string state = to_string(run.state());
    const double age = run.age().count();
    const std::uint64_t bytes = run.bytes();
    Json metrics = Json::object();
    for (const auto& [tag, curve] : run.log.curves) metrics[tag] = curve.back().value;
    std::vector<std::string> headline = run.headline_tags();
    for (std::string& tag : headline) tag += " " + detail::metric_text(metrics[tag]);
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

bool user_agrees(const std::vector<fs::path>& folders) {
  for (const fs::path& folder : folders) {
    const RunDeletion plan = plan_deletion(folder);
    notice(fmt::format("  {}: {}, {}", folder.string(), counted(plan.files.size(), "file"),
                       detail::format_bytes(plan.bytes)));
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

Report delete_runs(const std::vector<std::string>& given, bool agreed) {
  if (given.empty()) throw ConfigError("name the runs to delete: stoker runs delete DIR...");
  std::vector<fs::path> folders;
  for (const std::string& each : given) {
    const fs::path folder = detail::parse_path(each);
    plan_deletion(folder);  // One folder that cannot be deleted keeps them all.
    if (std::ranges::none_of(folders,
                             [&](const fs::path& other) { return fs::equivalent(folder, other); }))
      folders.push_back(folder);
  }
  Report report{{{"deleted", Json::array()}, {"kept", Json::array()}}};
  if (!agreed && !user_agrees(folders)) return {report.json, "Nothing is deleted.\n", 1};
  for (const fs::path& folder : folders) {
    const std::vector<fs::path> left = delete_run(folder);
    report.json["deleted"].push_back(folder.string());
    report.text += fmt::format("Deleted {}.\n", folder.string());
    for (const fs::path& kept : left) {
      report.json["kept"].push_back(kept.string());
      report.text += fmt::format("  Kept {}, which is not known to be the run's.\n", kept.string());
    }
  }
  return report;
}

class Runs final : public Command {
 public:
  std::string description() const override {
    return R"(`list` shows the runs in and below each DIR, which is `runs` by default. `delete`
asks, and then removes Stoker's own files from each DIR.

  stoker runs list
  stoker runs delete runs/lenet-1

The list has each run's state, last metrics, step, size, and the time since it last wrote. The
states are these:

  running    A process holds its lock.
  finished   It has reached its last step.
  stopped    It is any other run of Stoker's.
  foreign    Another program wrote it.

Nothing is deleted unless each DIR is itself a run of Stoker's that is not running. `delete`
removes the checkpoints, best/, the logs, and the Lc0 networks that the run wrote. All else
stays, and is listed.

With --json, `list` gives `runs`, each with `name`, `path`, `state`, `step`, `age_seconds`,
`bytes` and `metrics`. `delete` gives `deleted` and `kept`.)";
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

std::vector<TrainingRun> read_runs(const std::vector<std::string>& folders) {
  std::vector<fs::path> paths;
  paths.reserve(folders.size());
  for (const std::string& folder : folders) paths.emplace_back(detail::parse_path(folder));
  std::vector<TrainingRun> runs = find_runs(paths);
  for (const TrainingRun& run : runs) {
    for (const std::string& problem : run.log.problems)
      notice(fmt::format("Note: {}. What comes before that is kept.", problem));
  }
  return runs;
}

std::unique_ptr<Command> make_runs() {
  return std::make_unique<Runs>();
}

}  // namespace stoker::cli
