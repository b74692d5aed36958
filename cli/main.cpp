#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <vector>

#include <fmt/format.h>
#include <unistd.h>

#include "stoker/cli/command.h"
#include "stoker/cli/programs.h"
#include "stoker/pipeline/core/suggest.h"
#include "stoker/runtime/error.h"
#include "stoker/tools/doctor/subprocess.h"

namespace stoker::cli {
namespace {

struct Entry {
  std::string_view name;
  std::string_view summary;
  /// Null for a command of the program that has libtorch.
  std::unique_ptr<Command> (*make)();
};

constexpr std::array commands{
    Entry{"train", "Trains a model, and resumes from --train_dir", nullptr},
    Entry{"eval", "Scores a checkpoint", nullptr},
    Entry{"predict", "Names the classes of pictures", nullptr},
    Entry{"bench", "Measures the input pipeline alone", make_bench},
    Entry{"tune", "Finds the flags that suit this machine and data", make_tune},
    Entry{"dump", "Writes what the model would get, as NumPy files or a picture", make_dump},
    Entry{"inspect", "Verifies data, and says what it holds", make_inspect},
    Entry{"convert", "Writes labelled images as TFRecords or WebDataset tars", make_convert},
    Entry{"report", "Writes one page about runs, to share", make_report},
    Entry{"runs", "Lists or deletes runs", make_runs},
    Entry{"doctor", "Says what this machine has, and what is wrong with it", make_doctor},
};

std::string usage() {
  std::string text = "Stoker keeps a model fed.\n\nUsage: stoker COMMAND [flags]\n\n";
  for (const Entry& entry : commands) text += fmt::format("  {:<9}{}\n", entry.name, entry.summary);
  return text + R"(
`stoker COMMAND --help` lists a command's flags, and `stoker --version` the version.

Progress and notices go to standard error. With --json, standard output is one object, which
after a failure has only `error`. The exit statuses are these:

  0          Success
  1          Bad data, or a failure while running
  2          Bad usage, a pattern with no match, ambiguous data, or a state for other data
  130, 143   `train` has saved and stopped, after SIGINT or SIGTERM

An output replaces an earlier file of its name, but never a labels.txt, weights, a run's
checkpoint or event file, or another output of the same command. Nor does it replace a file that
an input flag names or matches, under any name or link. That takes in all of a folder, and the
files that a pipe: command names. Only a state, origins or a trace that Stoker wrote there may
be written again, and --save_state may be the --restore_state.)";
}

// Loading libtorch takes longer than most of the other commands do, so it has a program of its own.
[[noreturn]] void hand_to_trainer(std::vector<std::string> arguments) {
  const std::string program = trainer_program();
  arguments.insert(arguments.begin(), program);
  execv(program.c_str(), detail::argv_of(arguments).data());
  const std::string reason = std::generic_category().message(errno);
  throw ConfigError(
      fmt::format("`{}` needs {}: {}. That program needs libtorch, so the Python "
                  "package lacks it. `./run build` in a checkout builds it.",
                  arguments[1], program, reason));
}

int dispatch(std::vector<std::string> arguments) {
  if (arguments.empty()) {
    notice(usage());
    return 2;
  }
  if (arguments[0] == "help" && arguments.size() > 1) arguments = {arguments[1], "--help"};
  const std::string& name = arguments[0];
  if (name == "help" || name == "--help" || name == "-h" || name == "--version") {
    fmt::print("{}\n", name == "--version" ? "stoker " STOKER_VERSION : usage());
    return 0;
  }
  const auto* entry = std::ranges::find(commands, name, &Entry::name);
  if (entry == commands.end()) {
    std::vector<std::string> names;
    names.reserve(commands.size());
    for (const Entry& known : commands) names.emplace_back(known.name);
    detail::throw_unknown_name("command", name, names);
  }
  if (entry->make == nullptr) hand_to_trainer(arguments);
  return run_command(name, *entry->make(), std::span(arguments).subspan(1));
}

}  // namespace
}  // namespace stoker::cli

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  try {
    return stoker::cli::dispatch(arguments);
  } catch (...) {
    return stoker::cli::report_failure(arguments);
  }
}
