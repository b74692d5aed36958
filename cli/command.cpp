#include "stoker/cli/command.h"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <new>

#include <fmt/format.h>

#include "stoker/pipeline/input/slim.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/pipeline/layout/ambiguity.h"
#include "stoker/runtime/error.h"

namespace stoker::cli {
namespace {

bool has_argument(std::span<const std::string> arguments, std::string_view wanted) {
  const auto end = std::ranges::find(arguments, "--");
  return std::find(arguments.begin(), end, wanted) != end;
}

// Names come from users' files, and a terminal would obey the control characters in them.
std::string printable(std::string_view text) {
  std::string shown;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool control = (byte < ' ' && letter != '\n') || byte == 0x7F;
    shown += control ? fmt::format("\\x{:02x}", byte) : std::string(1, letter);
  }
  return shown;
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error("cannot write to standard output");
  }
}

// The user's own command, changed to give one reading of `pattern`.
std::string command_for(const detail::Reading& reading, const std::string& pattern,
                        const std::string& name, std::span<const std::string> arguments) {
  std::string command = "stoker " + name;
  bool is_replaced = reading.patterns.empty();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const bool is_split =
        argument.starts_with("--split=") || argument.starts_with("--dataset_split_name=");
    if (is_split && reading.flags.find("--split=") != std::string::npos) continue;
    // The pattern follows its flag after an equals sign or as the next word, or has no flag.
    const bool takes_next = argument.ends_with("data") && argument.starts_with('-') &&
                            i + 1 < arguments.size() && arguments[i + 1] == pattern;
    const bool has_pattern =
        takes_next || argument == pattern || argument.ends_with("data=" + pattern);
    if (is_replaced || !has_pattern) {
      command += " " + detail::shell_quoted(detail::without_secrets(argument));
      continue;
    }
    const std::string flag =
        takes_next ? arguments[i++] + "=" : argument.substr(0, argument.size() - pattern.size());
    for (const std::string& other : reading.patterns)
      command += " " + flag + detail::shell_quoted(other);
    is_replaced = true;
  }
  // It came from a config file, which the command line overrides.
  for (const std::string& other :
       std::span(reading.patterns).first(is_replaced ? 0 : reading.patterns.size()))
    command += " --data=" + detail::shell_quoted(other);
  return command + (reading.flags.empty() ? "" : " ") + reading.flags;
}

int print_failure(bool json, const std::string& name, std::span<const std::string> arguments) {
  std::string message = "an exception of an unknown type";
  int status = 1;
  try {
    throw;
  } catch (const detail::AmbiguousData& error) {
    message = error.with_commands([&](const detail::Reading& reading) {
      return command_for(reading, error.pattern(), name, arguments);
    });
    status = 2;
  } catch (const ConfigError& error) {
    message = error.what();
    status = 2;
  } catch (const DataError& error) {
    message = error.what();
    const Location* place = error.location();
    if (place != nullptr && place->record) {
      message += message.ends_with('.') ? " " : ". ";
      message += "Mend the data or fetch it again, or pass --on_error=skip.";
    }
  } catch (const std::bad_alloc&) {
    message = "out of memory. Try a smaller --batch_size or --memory_budget.";
  } catch (const std::exception& error) {
    message = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the message is there already.
  }
  notice("stoker: " + message);
  if (json) std::fputs(line_of({{"error", message}}).c_str(), stdout);
  return status;
}

}  // namespace

std::string line_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

int run_command(const std::string& name, Command& command, std::span<const std::string> arguments) {
  bool json = has_argument(arguments, "--json");
  Flags flags;
  try {
    flags.add("json", json, "Prints the result as one JSON object.").default_text = "";
    command.declare(flags);
    if (has_argument(arguments, "--help") || has_argument(arguments, "-h")) {
      print(flags.help(name, command.description()));
      return 0;
    }
    flags.parse(detail::slim::rewrite_arguments(arguments, flags));
    const Report report = command.run(flags);
    if (!report.silent) print(json ? line_of(report.json) : printable(report.text));
    return report.exit_status;
  } catch (...) {
    return print_failure(json, name, arguments);
  }
}

int report_failure(std::span<const std::string> arguments) {
  return print_failure(has_argument(arguments, "--json"), "", arguments);
}

void notice(std::string_view line) {
  std::fputs((printable(line) + "\n").c_str(), stderr);
}

}  // namespace stoker::cli
