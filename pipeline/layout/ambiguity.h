#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/runtime/error.h"

namespace stoker::detail {

/// One way to read what a pattern names.
struct Reading {
  /// What it gives, as in "the TFRecords".
  std::string meaning;
  /// The flags to add, ready for a shell.
  std::string flags;
  /// The patterns to give in place of the one that was. Empty keeps that.
  std::vector<std::string> patterns;
};

/// Data that cannot be read until the user has chosen. The message has the flags for each reading.
class AmbiguousData : public ConfigError {
 public:
  AmbiguousData(std::string problem, std::string pattern, std::vector<Reading> readings);

  const std::string& pattern() const noexcept { return choice_->pattern; }
  /// The message, with what `command` gives for each reading in place of its flags.
  std::string with_commands(const std::function<std::string(const Reading&)>& command) const;

 private:
  struct Choice {
    std::string text(const std::function<std::string(const Reading&)>& command) const;

    std::string problem;
    std::string pattern;
    std::vector<Reading> readings;
  };

  explicit AmbiguousData(std::shared_ptr<const Choice> choice);

  std::shared_ptr<const Choice> choice_;
};

/// A split was asked of data that has none.
class HasNoSplits : public ConfigError {
 public:
  using ConfigError::ConfigError;
};

/// `word` as a shell must be given it.
std::string shell_quoted(std::string_view word);

}  // namespace stoker::detail
