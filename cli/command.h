#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "stoker/pipeline/input/options/flags.h"

namespace stoker::cli {

using Flags = detail::Flags;
using Json = nlohmann::ordered_json;

/// One line, with U+FFFD for bytes that are not UTF-8.
std::string line_of(const Json& json);

/// What a command leaves on standard output: `json` with --json, else `text`.
struct Report {
  Json json;
  std::string text;
  int exit_status = 0;
  /// Prints neither, as for a worker that is not the chief.
  bool silent = false;
};

/// One of the program's commands. It fails by throwing: ConfigError gives the exit status 2, and
/// anything else 1.
class Command {
 public:
  virtual ~Command() = default;

  /// Returns the top of its --help: what it does, and an example.
  virtual std::string description() const = 0;
  /// Adds its flags. --config, --json and --help are there already.
  virtual void declare(Flags& flags) = 0;
  virtual Report run(const Flags& flags) = 0;
};

std::unique_ptr<Command> make_bench();
std::unique_ptr<Command> make_convert();
std::unique_ptr<Command> make_doctor();
std::unique_ptr<Command> make_dump();
std::unique_ptr<Command> make_inspect();
std::unique_ptr<Command> make_report();
std::unique_ptr<Command> make_runs();
std::unique_ptr<Command> make_tune();
/// These are in the program that has libtorch.
std::unique_ptr<Command> make_train();
std::unique_ptr<Command> make_eval();
std::unique_ptr<Command> make_predict();
/// What `stoker doctor` asks of that program. It is no command for users.
std::unique_ptr<Command> make_probe();

/// Parses the arguments that follow the command's name, runs it, prints its report or its error,
/// and returns the exit status.
int run_command(const std::string& name, Command& command, std::span<const std::string> arguments);

/// Prints the exception that is being handled, and returns the exit status for it.
int report_failure(std::span<const std::string> arguments);

/// One line on standard error. Control characters, as in a file's name, are made harmless.
void notice(std::string_view line);

}  // namespace stoker::cli
