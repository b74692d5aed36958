#pragma once

#include <string>
#include <vector>

namespace stoker::detail {

struct ConfigEntry {
  std::string name;
  std::vector<std::string> values;
  /// "run.yaml, line 3: "
  std::string place;
  /// Its value is a table, or a list of them, and `values` is empty. Only within a section.
  bool is_table = false;
};

/// The settings in a YAML file of `flag: value` lines. A list gives a flag several values, and a
/// flag with no value is left out. Throws ConfigError.
std::vector<ConfigEntry> read_config_file(const std::string& path);

/// The same, for a file whose settings may stand in sections, and are then named `section.key`.
std::vector<ConfigEntry> read_config_sections(const std::string& path);

/// The text of a file that reads back as `entries`.
std::string config_text(const std::vector<ConfigEntry>& entries);

}  // namespace stoker::detail
