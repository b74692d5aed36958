#include "stoker/pipeline/formats/labels.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <sstream>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

constexpr std::string_view label_digits = "0123456789";
constexpr std::string_view label_separators = ":,;=\t";
constexpr const char* or_ignore_it = "or pass --labels_file=none.";

struct Line {
  std::string text;
  std::size_t number = 0;
};

// A line that has a name and a label.
struct Entry {
  std::size_t label = 0;
  std::string_view name;
  /// Between the two. After a mere space the number may be part of the name, as in "7 up".
  char separator = ' ';
};

std::string_view unquoted(std::string_view text) {
  text = trim(text);
  const bool is_quoted =
      text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  return is_quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

std::optional<std::size_t> label_in(std::string_view text) {
  const auto label = number_in<std::size_t>(unquoted(text));
  return label && std::cmp_less(*label, most_named_classes) ? label : std::nullopt;
}

// "3:cat", "3,cat", "3 cat", "3. cat", "3) cat" or "3 - cat".
std::optional<Entry> label_first(std::string_view line) {
  const std::size_t mark = line.find_first_of(label_separators);
  if (mark != std::string_view::npos) {
    if (const auto label = label_in(line.substr(0, mark)))
      return Entry{*label, unquoted(line.substr(mark + 1)), line[mark]};
  }
  const std::size_t end = std::min(line.find_first_not_of(label_digits), line.size());
  const auto label = label_in(line.substr(0, end));
  std::string_view rest = line.substr(end);
  if (rest.starts_with('.') || rest.starts_with(')')) rest.remove_prefix(1);
  if (!label || trim(rest).size() == rest.size()) return std::nullopt;
  rest = trim(rest);
  return Entry{*label, unquoted(rest.starts_with("- ") ? rest.substr(2) : rest)};
}

// "cat,3" or "cat 3".
std::optional<Entry> label_last(std::string_view line) {
  for (const std::size_t mark : {line.find_last_of(label_separators), line.rfind(' ')}) {
    if (mark == std::string_view::npos) continue;
    if (const auto label = label_in(line.substr(mark + 1)))
      return Entry{*label, unquoted(line.substr(0, mark)), line[mark]};
  }
  return std::nullopt;
}

// As "id,name" is.
bool is_heading(const std::string& line) {
  constexpr auto words = std::to_array<std::string_view>(
      {"id", "idx", "index", "number", "no", "label", "labels", "class", "classes", "name", "names",
       "category", "classid", "classname", "labelid", "labelname", "description"});
  std::string spaced = lower_case(line);
  std::ranges::replace_if(spaced, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  std::istringstream stream(spaced);
  std::size_t count = 0;
  for (std::string word; stream >> word; ++count) {
    if (std::ranges::find(words, word) == words.end()) return false;
  }
  return count > 0 && line.find_first_of(label_digits) == std::string::npos;
}

// A JSON list of names, or an object of labels and names either way round, as the lines for it.
std::vector<Line> lines_of_json(const std::string& text) {
  const auto json = nlohmann::ordered_json::parse(text, nullptr, /*allow_exceptions=*/false);
  std::vector<Line> lines;
  if (!json.is_structured()) return lines;
  for (const auto& item : json.items()) {
    const auto& value = item.value();
    if (value.is_string()) {
      lines.push_back({(json.is_array() ? "" : item.key() + ":") + value.get<std::string>(), 1});
    } else if (value.is_number_unsigned() && json.is_object()) {
      lines.push_back({value.dump() + ":" + item.key(), 1});
    } else {
      return {};
    }
  }
  return lines;
}

// "cat,dog,fox" is three names, and "0,cat" is one.
std::vector<Line> split_at_commas(const Line& line) {
  const std::size_t commas =
      std::ranges::count_if(line.text, [](char letter) { return letter == ',' || letter == ';'; });
  const std::optional<Entry> entry = label_first(line.text);
  if (commas == 1 && entry &&
      (entry->separator == ',' || entry->separator == ';' ||
       !label_first(trim(line.text.substr(line.text.find_first_of(",;") + 1)))))
    return {line};
  std::vector<Line> parts;
  for (std::size_t begin = 0, end = 0; begin < line.text.size(); begin = end + 1) {
    end = std::min(line.text.find_first_of(",;", begin), line.text.size());
    parts.push_back(
        {std::string(trim(std::string_view(line.text).substr(begin, end - begin))), line.number});
  }
  return parts;
}

// Without comments, empty lines, the empty cells of a spreadsheet, and Python's brackets.
std::vector<Line> lines_of(std::string text) {
  const std::size_t first = text.find_first_not_of(" \t\n");
  const std::size_t last = text.find_last_not_of(" \t\n");
  if (first == std::string::npos) return {};
  if (std::vector<Line> lines = lines_of_json(text); !lines.empty()) return lines;
  const bool is_bracketed =
      (text[first] == '{' && text[last] == '}') || (text[first] == '[' && text[last] == ']');
  if (is_bracketed && text.find_first_of("}]", first) == last) text[first] = text[last] = ' ';
  std::vector<Line> lines;
  std::istringstream stream(text);
  std::size_t number = 0;
  for (std::string raw; std::getline(stream, raw);) {
    ++number;
    std::string_view line = trim(raw);
    line = trim(line.substr(0, line.find_last_not_of(",; \t") + 1));
    if (!line.empty() && !line.starts_with('#')) lines.push_back({std::string(line), number});
  }
  return lines.size() == 1 ? split_at_commas(lines[0]) : lines;
}

// Whether the entries of the lines that have one are labels and names, and no names with numbers in
// them such as "1 star" and "2 stars", or "stage 1" and "stage 2".
bool are_labels(std::span<const std::optional<Entry>> entries) {
  std::set<std::size_t> labels;
  std::set<std::string_view> names;
  std::size_t count = 0;
  for (const std::optional<Entry>& entry : entries) {
    if (!entry) continue;
    ++count;
    labels.insert(entry->label);
    names.insert(entry->name);
  }
  return 2 * count > entries.size() && 10 * names.size() >= 9 * count && *labels.begin() <= 1 &&
         *labels.rbegin() <= 2 * count;
}

LabelList numbered_list(const std::string& path, std::span<const Line> lines,
                        std::span<const std::optional<Entry>> entries) {
  std::map<std::size_t, std::string_view> named;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (entries[i].has_value() != entries[0].has_value()) {
      throw ConfigError(fmt::format(
          "{}, line {}: '{}' differs in form from the lines above. Write each as <label>:<name>.",
          path, lines[i].number, lines[i].text));
    }
    if (entries[i] && !named.emplace(entries[i]->label, entries[i]->name).second) {
      throw ConfigError(fmt::format("{}, line {}: label {} is named twice. Give each one line, {}",
                                    path, lines[i].number, entries[i]->label, or_ignore_it));
    }
  }
  LabelList list{.is_numbered = true};
  for (const auto& [label, name] : named) {
    while (list.names.size() < label) list.names.push_back(std::to_string(list.names.size()));
    list.names.push_back(name.empty() ? std::to_string(label) : std::string(name));
  }
  return list;
}

std::optional<LabelList> with_numbers(const std::string& path, std::span<const Line> lines) {
  for (const auto parse : {label_first, label_last}) {
    std::vector<std::optional<Entry>> entries;
    for (const Line& line : lines) entries.push_back(parse(line.text));
    const auto marked = std::ranges::count_if(entries, [](const std::optional<Entry>& entry) {
      return entry && entry->separator != ' ';
    });
    const bool as_slim =
        parse == label_first && std::ranges::any_of(entries, [](const auto& entry) {
          return entry && entry->separator == ':';
        });
    if (as_slim || marked == std::ssize(lines) || are_labels(entries))
      return numbered_list(path, lines, entries);
  }
  return std::nullopt;
}

}  // namespace

LabelList read_labels(const std::string& path,
                      const std::function<bool(std::string_view)>& is_class) {
  return labels_in(read_text_file(path), path, is_class);
}

LabelList labels_in(const std::string& text, const std::string& path,
                    const std::function<bool(std::string_view)>& is_class) {
  const std::vector<Line> all = lines_of(text);
  if (all.empty())
    throw ConfigError(
        fmt::format("{} names no class. Write one on each line, {}", path, or_ignore_it));
  const auto is_file = [](const Line& line) {
    return has_image_name({line.text.substr(0, line.text.find_first_of(" ,;\t"))});
  };
  std::set<std::string_view> different;
  for (const Line& line : all) different.insert(line.text);
  if (is_file(all.back()) || 2 * different.size() < all.size()) {
    throw ConfigError(
        fmt::format("{} seems to have a line for each record, and Stoker takes from it only the "
                    "classes' names. "
                    "Write one on each line, {}",
                    path, or_ignore_it));
  }
  const auto is_whole_name = [&](const Line& line) {
    return is_class && is_class(line.text) && (label_first(line.text) || label_last(line.text));
  };
  const bool has_heading = all.size() > 1 && is_heading(all[0].text);
  if (std::ranges::none_of(all, is_whole_name)) {
    if (auto list = with_numbers(path, std::span(all).subspan(has_heading ? 1 : 0))) return *list;
  }
  LabelList list;
  for (const Line& line : all) list.names.emplace_back(unquoted(line.text));
  return list;
}

std::string labels_beside(const std::string& data_file, const std::string& file_name) {
  const std::string path = std::filesystem::path(data_file).replace_filename(file_name);
  std::error_code ignored;
  const bool is_there = std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
  return is_there && !std::filesystem::is_directory(path, ignored) ? path : "";
}

std::vector<std::string> class_names_beside(const std::string& data_file,
                                            const std::string& file_name) {
  const std::string path = labels_beside(data_file, file_name);
  return path.empty() ? std::vector<std::string>() : read_labels(path).names;
}

}  // namespace stoker::detail
