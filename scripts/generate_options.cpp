// Writes the files that come from the option table: the reference page, and Python's types.
//
//   generate_options ROOT [--check]
//
// With --check it writes nothing, and fails if a file under ROOT is not what it would write.

#include <cctype>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/input/options/table.h"

namespace stoker::detail {
namespace {

constexpr std::string_view origin =
    "`./run generate` writes this file from the table in pipeline/input/options/table/.";

constexpr std::string_view page_head = R"md(# Input options

An input option says what Stoker reads and how it makes batches of it. Each has one name everywhere:

| Where | Form |
|---|---|
| An argument of a [Python loader](python.md#stokerloader) | `batch_size=64` |
| A flag of a [command](commands.md), or of the [C interface](cpp/c.md) | `--batch_size=64` |
| A key in the YAML file that `--config` names | `batch_size: 64` |
| A member of [`InputOptions`](cpp/input.md#inputoptions) in C++ | `.batch_size = 64` |

[The page of the commands](commands.md#flags) has the other forms that a flag can take.

Stoker refuses an option that is set for other data than it **applies to**, or without another option
that it needs. An option that **changes the batches** is part of a run's identity, by which
`stoker train` finds its unfinished run again. The others may differ when a run resumes.

| Group | Options |
|---|---|
)md";

constexpr std::string_view module_head = R"py(
from collections.abc import Sequence
from typing import Literal, TypedDict

from stoker._arguments import Auto, Epochs, Path
)py";

// Returns the default as a sentence names it, or nothing if the option has none.
std::string default_of(const Option& option) {
  if (!option.by_default.empty()) return std::string(option.by_default);
  const std::string value = option.type.print(InputOptions());
  return value.empty() ? "" : "`" + value + "`";
}

// Returns the anchor that GitHub and the site give to a heading.
std::string anchor_of(std::string_view heading) {
  std::string anchor = "#";
  for (const unsigned char letter : heading) {
    if (letter == ' ' || letter == '-') anchor += '-';
    if (std::isalnum(letter) != 0 || letter == '_')
      anchor += static_cast<char>(std::tolower(letter));
  }
  return anchor;
}

std::string contents_row(const OptionGroup& group) {
  std::vector<std::string> links;
  links.reserve(group.options.size());
  for (const Option& option : group.options)
    links.push_back(fmt::format("[`{0}`](#{0})", option.name));
  return fmt::format("| [{}]({}) | {} |\n", group.heading, anchor_of(group.heading),
                     fmt::join(links, ", "));
}

// A raw string literal tends to begin and end with a new line.
std::string_view without_blank_ends(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \n") + 1 - first);
}

std::string facts_of(const Option& option) {
  const OptionType& type = option.type;
  std::string facts = fmt::format("- Flag: `--{}{}{}`", option.name,
                                  type.placeholder.empty() ? "" : "=", type.placeholder);
  for (const std::string& alias : option.aliases) facts += fmt::format(", or `--{}`", alias);
  facts += fmt::format("\n- Python type: `{}`\n", type.python);
  if (const std::string value = default_of(option); !value.empty())
    facts += fmt::format("- Default: {}\n", value);
  return facts + fmt::format("- Applies to: {}\n- Changes the batches: {}\n",
                             option.applies_to.empty() ? "all data" : describe(option.applies_to),
                             option.changes_batches ? "yes" : "no");
}

std::string section_of(const Option& option) {
  std::string text = fmt::format("\n### `{}`\n\n{}", option.name, option.help);
  if (!option.needs.refusal.empty()) text += fmt::format(" It {}.", option.needs.refusal);
  if (const std::string_view see = option.see; !see.empty())
    text += fmt::format(" See [{}](../{}).", see.substr(0, see.find('#')), see);
  if (const std::string_view details = without_blank_ends(option.details); !details.empty())
    text += fmt::format("\n\n{}", details);
  // Without the comment, a list that ends the details would run on into the facts.
  const bool has_list = option.details.find("\n- ") != std::string_view::npos;
  return fmt::format("{}\n\n{}{}", text, has_list ? "<!-- -->\n\n" : "", facts_of(option));
}

std::string reference_page() {
  std::string page = fmt::format("<!-- {} -->\n\n{}", origin, page_head);
  for (const OptionGroup& group : option_table()) page += contents_row(group);
  for (const OptionGroup& group : option_table()) {
    page += fmt::format("\n## {}\n", group.heading);
    for (const Option& option : group.options) page += section_of(option);
  }
  return page;
}

// An editor shows a string that follows a key as that key's help.
std::string python_key(std::string_view name, const std::string& type, const std::string& help) {
  constexpr std::size_t width = 100;
  std::string text = fmt::format("    {}: {} | None\n", name, type);
  std::string line = "   ";
  std::istringstream words(R"(""")" + help + R"(""")");
  for (std::string word; words >> word;) {
    if (line.size() + 1 + word.size() > width) text += std::exchange(line, "   ") + "\n";
    line += " " + word;
  }
  return text + line + "\n";
}

std::string python_keys(const Option& option) {
  const std::string by_default = default_of(option);
  std::string text =
      python_key(option.name, option.type.python,
                 fmt::format("{}{}", option.help,
                             by_default.empty() ? "" : " By default " + by_default + "."));
  for (const std::string& alias : option.aliases)
    text += python_key(alias, option.type.python, fmt::format("The same as `{}`.", option.name));
  return text;
}

// `stoker.read` only opens the data, and leaves the rest to the steps that follow it.
bool is_for_reading(const OptionGroup& group, const Option& option) {
  return (group.topic == Topic::layout || group.topic == Topic::limits) &&
         option.applies_to.empty();
}

std::string python_module() {
  std::string reading;
  std::string others =
      python_key("config", "Path", "A YAML file of options, which these override.");
  std::string repeatable;
  for (const OptionGroup& group : option_table()) {
    for (const Option& option : group.options) {
      // A loader has these two as its first arguments.
      if (option.name == "data" || option.name == "batch_size") continue;
      (is_for_reading(group, option) ? reading : others) += python_keys(option);
      if (option.type.is_repeatable) repeatable += fmt::format("    \"{}\",\n", option.name);
    }
  }
  return fmt::format(R"py("""The types of the input options.

{}
"""
{}
# A sequence gives each of these several values, which may hold commas.
REPEATABLE = (
{})


class ReadingOptions(TypedDict, total=False):
    """How the data is found and read. An option that is None keeps its default."""

{}

class Options(ReadingOptions, total=False):
    """A loader's options, which are the input flags. One that is None keeps its default."""

{})py",
                     origin, module_head, repeatable, reading, others);
}

// Returns whether the file now holds `text`.
bool bring_up_to_date(const std::filesystem::path& path, const std::string& text, bool only_check) {
  std::ifstream stored(path, std::ios::binary);
  if (std::string(std::istreambuf_iterator<char>(stored), {}) == text) return true;
  if (only_check) {
    fmt::print(stderr, "{} is stale. Run ./run generate.\n", path.string());
    return false;
  }
  std::ofstream file(path, std::ios::binary);
  const bool is_written = static_cast<bool>(file << text << std::flush);
  fmt::print(stderr, "{} {}\n", is_written ? "Wrote" : "Cannot write", path.string());
  return is_written;
}

int generate(const std::vector<std::string>& arguments) {
  const bool only_check = arguments.size() == 2 && arguments[1] == "--check";
  if (arguments.size() != 1 && !only_check) {
    fmt::print(stderr, "usage: generate_options ROOT [--check]\n");
    return 2;
  }
  const std::filesystem::path root = arguments[0];
  const bool has_page =
      bring_up_to_date(root / "docs/reference/options.md", reference_page(), only_check);
  const bool has_module =
      bring_up_to_date(root / "python/stoker/_option_types.py", python_module(), only_check);
  return has_page && has_module ? 0 : 1;
}

}  // namespace
}  // namespace stoker::detail

int main(int argc, char** argv) {
  try {
    return stoker::detail::generate({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
