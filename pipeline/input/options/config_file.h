#pragma once

#include <string>
#include <vector>

namespace stoker::detail {

struct ConfigEntry {
  std::string name;
  std::vector<std::string> values;
  /// Begins a message about the entry: "run.yaml, line 3: ".
  std::string place;
  /// Its value is a table, or a list of them, and `values` is empty.
  bool is_table = false;
};

/// Reads a YAML file of `flag: value` lines. A list gives a flag several values, and a flag
/// with no value is left out. Throws ConfigError.
std::vector<ConfigEntry> read_config_file(const std::string& path);

/// Reads a file whose settings may stand in sections, and are then named `section.key`.
std::vector<ConfigEntry> read_config_sections(const std::string& path);

/// Returns the text of a file that reads back as `entries`.
std::string config_text(const std::vector<ConfigEntry>& entries);

}  // namespace stoker::detail
