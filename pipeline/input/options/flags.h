#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "stoker/pipeline/input/options/config_file.h"
#include "stoker/pipeline/io/parse_value.h"

namespace stoker::detail {

/// One command's flags, as `--name=value`, `--name value`, or `--name` for a switch.
/// `--config=FILE` reads them from YAML, and the command line overrides it. A target must outlive
/// `parse`.
class Flags {
 public:
  struct Flag {
    std::string name;
    std::string help;
    /// For the help: "N", "FILE". Empty for a switch.
    std::string placeholder;
    /// For the help. May be empty.
    std::string default_text;
    /// Throws ConfigError for a bad value. The flag's name is added to the message.
    std::function<void(std::string_view)> set;
    std::vector<std::string> aliases;
    /// In a config file, a list sets it once for each value. Other flags get "a,b".
    bool repeatable = false;
    /// Its value goes through `parse_path` before `set` sees it.
    bool is_path = false;
    /// The words that a switch takes beside true and false.
    std::vector<std::string> switch_words;
    std::string group;

    bool is_switch() const noexcept { return placeholder.empty(); }
    /// Marks its value as a path, which the help calls `kind`: "FILE", "DIR".
    void names_path(std::string kind) {
      placeholder = std::move(kind);
      is_path = true;
    }
  };

  Flags();
  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;

  /// Sets the heading for the flags that are added from now on.
  void group(std::string heading) { group_ = std::move(heading); }

  /// The reference is valid until the next flag is added.
  Flag& add(Flag flag);

  /// Adds a string, a path, a switch or a number. The target's value is the default.
  template <class T>
  Flag& add(const std::string& name, T& target, const std::string& help) {
    return add({.name = name,
                .help = help,
                .placeholder = placeholder_of(target),
                .default_text = text_of(target),
                .set = [&target](std::string_view text) { parse_value(text, target); },
                .is_path = std::is_same_v<T, std::filesystem::path>});
  }

  /// Adds a flag whose default depends on other things, which its help should say.
  template <class T>
  Flag& add(const std::string& name, std::optional<T>& target, const std::string& help) {
    return add({.name = name,
                .help = help,
                .placeholder = placeholder_of(T()),
                .default_text = target ? text_of(*target) : "",
                .set = [&target](std::string_view text) { parse_value(text, target.emplace()); },
                .is_path = std::is_same_v<T, std::filesystem::path>});
  }

  /// Returns the flag with this name or alias, or null. A dash counts as an underscore.
  const Flag* find(std::string_view name) const;

  /// Leaves a flag out of the help, whenever it is added. It is still parsed.
  void hide(std::string_view name) { hidden_.emplace_back(name); }

  /// Sets a sentence that ends the refusal of a config file with sections, for a command that
  /// takes such a file by another flag.
  void advise_on_sections(std::string advice) { advice_on_sections_ = std::move(advice); }

  /// Takes the arguments that are not flags.
  void positionals(std::string placeholder, std::vector<std::string>& target);

  /// Throws ConfigError, with a suggestion for a mistyped flag.
  void parse(std::span<const std::string> arguments);
  /// Sets those of its flags that `other` was given, to the same text.
  void take_from(const Flags& other);
  /// Whether the command line or the configuration file set it.
  bool given(std::string_view name) const;
  /// Returns every flag that they set, with its text.
  const std::vector<ConfigEntry>& given_entries() const noexcept { return given_; }

  std::string help(const std::string& command, const std::string& description) const;

 private:
  template <class T>
  static std::string placeholder_of(const T& /*value*/) {
    if constexpr (std::is_same_v<T, bool>) return "";
    if constexpr (std::is_same_v<T, std::string>) return "TEXT";
    if constexpr (std::is_same_v<T, std::filesystem::path>) return "PATH";
    return std::is_integral_v<T> ? "N" : "X";
  }
  template <class T>
  static std::string text_of(const T& value) {
    if constexpr (std::is_convertible_v<T, std::string>) {
      return value;
    } else if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "";
    } else {
      return number_text(static_cast<double>(value));
    }
  }
  static std::string number_text(double value);

  [[noreturn]] void throw_unknown(const std::string& name, const std::string& prefix) const;
  void parse_flag(std::span<const std::string>& arguments);
  void read_config();
  void set(const Flag& flag, const std::string& value, const std::string& place);

  static constexpr const char* general = "General";

  std::vector<Flag> flags_;
  std::string group_ = general;
  std::string config_;
  std::string advice_on_sections_;
  std::string positional_placeholder_;
  std::vector<std::string>* positionals_ = nullptr;
  std::vector<ConfigEntry> given_;
  std::vector<std::string> hidden_;
};

}  // namespace stoker::detail
