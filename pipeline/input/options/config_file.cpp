#include "stoker/pipeline/input/options/config_file.h"

#include <algorithm>

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

std::string place_of(const std::string& path, const YAML::Mark& mark) {
  return fmt::format("{}, line {}: ", path, std::max(mark.line, 0) + 1);
}

std::vector<std::string> values_of(const YAML::Node& node, const ConfigEntry& entry) {
  std::vector<std::string> values;
  const auto add = [&](const YAML::Node& value) {
    if (!value.IsScalar()) {
      throw ConfigError(
          fmt::format("{}{} needs a value or a list of values", entry.place, entry.name));
    }
    values.emplace_back(trim(value.Scalar()));
  };
  if (node.IsSequence()) {
    for (const YAML::Node& value : node) add(value);
  } else if (!node.IsNull()) {
    add(node);
  }
  return values;
}

bool is_table(const YAML::Node& node) {
  const auto is_map = [](const YAML::Node& item) { return item.IsMap(); };
  // NOLINTNEXTLINE(modernize-use-ranges): yaml-cpp's iterators do not make a range.
  return node.IsMap() || (node.IsSequence() && std::any_of(node.begin(), node.end(), is_map));
}

void add_entries(const YAML::Node& map, const std::string& path, const std::string& prefix,
                 bool has_sections, std::vector<ConfigEntry>& entries) {
  for (const auto& setting : map) {
    ConfigEntry entry{.name = prefix + std::string(trim(setting.first.Scalar())),
                      .place = place_of(path, setting.first.Mark())};
    if (has_sections && setting.second.IsMap()) {
      add_entries(setting.second, path, entry.name + ".", /*has_sections=*/false, entries);
      continue;
    }
    entry.is_table = is_table(setting.second);
    if (!entry.is_table) entry.values = values_of(setting.second, entry);
    if (entry.is_table || !entry.values.empty()) entries.push_back(std::move(entry));
  }
}

// To YAML, "C:\data" has an escape that does not exist, and "C:\Users" one that lacks its digits.
std::string advice_for(const YAML::Exception& error) {
  const bool is_escape = error.msg.starts_with(YAML::ErrorMsg::INVALID_ESCAPE) ||
                         error.msg.starts_with(YAML::ErrorMsg::INVALID_HEX);
  if (!is_escape) return "";
  return ". Between double quotes a backslash begins an escape: put a path in single quotes.";
}

std::vector<ConfigEntry> entries_of(const std::string& text, const std::string& path,
                                    bool has_sections) {
  std::vector<ConfigEntry> entries;
  try {
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsMap() && !document.IsNull()) {
        throw ConfigError(path + " must hold lines such as 'batch_size: 64'");
      }
      add_entries(document, path, "", has_sections, entries);
    }
  } catch (const YAML::Exception& error) {
    throw ConfigError(place_of(path, error.mark) + "this is not valid YAML: " + error.msg +
                      advice_for(error));
  }
  return entries;
}

}  // namespace

std::vector<ConfigEntry> read_config_file(const std::string& path) {
  return entries_of(read_text_file(path), path, /*has_sections=*/false);
}

std::vector<ConfigEntry> read_config_sections(const std::string& path) {
  return entries_of(read_text_file(path), path, /*has_sections=*/true);
}

std::string config_text(const std::vector<ConfigEntry>& entries) {
  YAML::Emitter out;
  out << YAML::BeginMap;
  for (const ConfigEntry& entry : entries) {
    out << YAML::Key << entry.name << YAML::Value;
    if (entry.values.size() == 1) {
      out << entry.values.front();
    } else {
      out << entry.values;
    }
  }
  out << YAML::EndMap << YAML::Newline;
  return out.c_str();
}

}  // namespace stoker::detail
