#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/input.h"

// The types that an entry of the option table can have. Each function here binds one to a member
// of `InputOptions`.

namespace stoker::detail {

/// A member of `InputOptions`, as `&InputOptions::seed`, or of one of its parts, as
/// `{&InputOptions::limits, &Limits::max_nesting}`.
template <class T>
class Member {
 public:
  Member(T InputOptions::* member)
      : reach_([member](InputOptions& options) -> T& { return options.*member; }) {}
  template <class Part>
  Member(Part InputOptions::* part, T Part::* member)
      : reach_([part, member](InputOptions& options) -> T& { return (options.*part).*member; }) {}

  T& operator()(InputOptions& options) const { return reach_(options); }
  const T& operator()(const InputOptions& options) const {
    return reach_(const_cast<InputOptions&>(options));
  }

 private:
  std::function<T&(InputOptions&)> reach_;
};

/// How an option's value is written, read and checked.
struct OptionType {
  /// Stands for the value in the help: "N", "FILE". It is empty for a switch.
  std::string placeholder;
  /// The annotation in Python, without "| None".
  std::string python;
  /// Stores the value that a flag's text gives. Throws ConfigError, which says what it should be.
  std::function<void(InputOptions&, std::string_view)> parse;
  /// Returns the stored value as a flag's text, or an empty one if the choice is left open.
  std::function<std::string(const InputOptions&)> print;
  /// Throws ConfigError, with the option's name, for a stored value that is not allowed. A program
  /// can store one without `parse`. It may be null.
  std::function<void(const InputOptions&, std::string_view name)> check;
  /// The words that a switch takes beside true and false.
  std::vector<std::string> switch_words;
  /// A leading `~` is expanded, and a path of Windows is translated.
  bool is_path = false;
  /// The path is one that is read, so no output of the same command may replace it.
  bool is_input = false;
  /// Each use of the flag adds a value.
  bool is_repeatable = false;
};

namespace option_types {

OptionType on_off(const Member<bool>& member);
OptionType on_off(const Member<std::optional<bool>>& member);
OptionType on_off(const Member<Defaulted<bool, true>>& member);
OptionType on_off(const Member<Defaulted<bool, false>>& member);

OptionType number(const Member<int>& member);
OptionType number(const Member<std::int64_t>& member);
OptionType number(const Member<std::uint64_t>& member);
OptionType number(const Member<std::optional<std::uint64_t>>& member);
OptionType number(const Member<double>& member);

/// A number from 0 to `most`.
OptionType up_to(int most, const Member<int>& member);
OptionType up_to(double most, const Member<double>& member);

/// A whole number from 1.
OptionType count(const Member<std::uint64_t>& member);
OptionType count(const Member<std::optional<std::uint32_t>>& member);
/// A number of threads or of batches, or "auto" for `automatic`.
OptionType count_or_auto(const Member<std::uint64_t>& member);

/// A number of bytes, perhaps with a unit: "512M".
OptionType byte_size(const Member<std::uint64_t>& member);
OptionType byte_size_or_auto(const Member<std::uint64_t>& member);

/// Numbers with commas between them, perhaps in the brackets that Python prints.
OptionType numbers(const Member<std::vector<std::int64_t>>& member);
OptionType numbers(const Member<std::vector<double>>& member);

OptionType text(std::string placeholder, const Member<std::string>& member);
/// A file or a folder that is read.
OptionType path(std::string placeholder, const Member<std::string>& member);
/// A folder that is written to.
OptionType folder_type(const Member<std::string>& member);
/// A flag that can be repeated.
OptionType texts(std::string placeholder, const Member<std::vector<std::string>>& member);

/// One of `words`, stored as it is. The member may also keep a default that is empty.
OptionType word(const std::vector<std::string>& words, const Member<std::string>& member);

/// One of `words`, which `store` and `load` know by its index. `load` gives nothing if the choice
/// is left open.
OptionType indexed_word(const std::vector<std::string>& words,
                        std::function<void(InputOptions&, std::size_t)> store,
                        std::function<std::optional<std::size_t>(const InputOptions&)> load);

/// One of `words`, which name the values of an enumeration or of a bool, in their order.
template <class Choice>
OptionType choice(const std::vector<std::string>& words, Choice InputOptions::* member) {
  return indexed_word(
      words,
      [member](InputOptions& options, std::size_t index) {
        options.*member = static_cast<Choice>(index);
      },
      [member](const InputOptions& options) { return static_cast<std::size_t>(options.*member); });
}

}  // namespace option_types
}  // namespace stoker::detail
