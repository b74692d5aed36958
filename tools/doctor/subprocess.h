#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace stoker::detail {

struct ProgramOutput {
  /// Whether the program ended by itself, with the exit status 0.
  bool ok = false;
  /// Its standard output and standard error, or else the reason why there are none.
  std::string text;
};

/// Runs a program from the PATH, with no shell and no input. Returns nothing if there is no such
/// program. One that outlasts `timeout`, as nvidia-smi does with a driver that is stuck, is killed.
std::optional<ProgramOutput> run_program(std::vector<std::string> words,
                                         std::chrono::seconds timeout);

/// Returns the list that `execv` and `posix_spawn` take. The words must outlive it.
std::vector<char*> argv_of(std::vector<std::string>& words);

}  // namespace stoker::detail
