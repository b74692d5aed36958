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

namespace stoker::detail {

/// Turns a flag's text into its value, or throws ConfigError that says what it should be.
void parse_value(std::string_view text, std::string& value);
void parse_value(std::string_view text, std::filesystem::path& value);
void parse_value(std::string_view text, bool& value);
void parse_value(std::string_view text, int& value);
void parse_value(std::string_view text, std::int64_t& value);
void parse_value(std::string_view text, std::uint64_t& value);
void parse_value(std::string_view text, double& value);

/// With a leading `~` expanded, and a path of Windows translated.
std::string parse_path(const std::string& text);

/// "512M", "1.5G", or a number of bytes.
std::size_t parse_bytes(std::string_view text);

/// One command's flags, in TF-Slim's forms: `--a_b=1`, `--a_b 1`, `--a-b=1`, `--flag`, `--noflag`
/// and `--flag=False`. `--config=FILE` reads them from YAML, and the command line overrides it.
/// A target must outlive `parse`.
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
    std::string group;
  };

  Flags();
  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;

  /// The heading for the flags that are added from now on.
  void group(std::string heading) { group_ = std::move(heading); }

  /// The reference is valid until the next flag is added.
  Flag& add(Flag flag);

  /// The target's value is the default. For strings, switches and numbers.
  template <class T>
  Flag& add(std::string name, T& target, std::string help) {
    return add({std::move(name), std::move(help), placeholder_of(target), text_of(target),
                [&target](std::string_view text) { parse_value(text, target); }});
  }

  /// For a default that depends on other things, which the help should say.
  template <class T>
  Flag& add(std::string name, std::optional<T>& target, std::string help) {
    return add({std::move(name), std::move(help), placeholder_of(T()),
                target ? text_of(*target) : "",
                [&target](std::string_view text) { parse_value(text, target.emplace()); }});
  }

  /// Adds a flag of `other`, with the same target.
  Flag& add_from(const Flags& other, const std::string& name) { return add(*other.find(name)); }

  /// Leaves flags out of the help, whenever they are added. They are still parsed.
  void hide(const std::vector<std::string>& names) {
    hidden_.insert(hidden_.end(), names.begin(), names.end());
  }

  /// Takes the arguments that are not flags.
  void positionals(std::string placeholder, std::vector<std::string>& target);

  /// Throws ConfigError, with a suggestion for a mistyped flag.
  void parse(std::span<const std::string> arguments);
  /// Sets those of its flags that `other` was given, to the same text.
  void take_from(const Flags& other);
  /// Whether the command line or the configuration file set it.
  bool given(std::string_view name) const;
  /// Every flag that they set, with its text.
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

  const Flag* find(std::string name) const;
  [[noreturn]] void throw_unknown(const std::string& name, const std::string& prefix) const;
  void parse_flag(std::span<const std::string>& arguments);
  void read_config();
  void set(const Flag& flag, const std::string& value, const std::string& place);

  static constexpr const char* general = "General";

  std::vector<Flag> flags_;
  std::string group_ = general;
  std::string config_;
  std::string positional_placeholder_;
  std::vector<std::string>* positionals_ = nullptr;
  std::vector<ConfigEntry> given_;
  std::vector<std::string> hidden_;
};

}  // namespace stoker::detail
