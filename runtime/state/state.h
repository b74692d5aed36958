#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::detail {

inline constexpr std::string_view state_magic = "stoker-state";
/// The version of the saved text and of every algorithm that decides the order. Version 1
/// differs only in that its sources have no hashes of their content.
inline constexpr std::uint64_t state_version = 2;

/// A hash for fingerprints and check values, the same on every platform.
std::uint64_t stable_hash(std::string_view bytes, std::uint64_t seed = 0);

/// Writes saved state: lines of a key and its values, in sections, closed by a check value.
class StateWriter {
 public:
  /// Starts a section in front of those so far: stages save from last to first.
  void section(std::string_view kind);
  /// An order setting, which must be the same on restoring.
  void setting(std::string_view key, std::string_view value);
  void setting(std::string_view key, std::uint64_t value) { setting(key, std::to_string(value)); }
  void number(std::string_view key, std::uint64_t value) { numbers(key, {&value, 1}); }
  void numbers(std::string_view key, std::span<const std::uint64_t> values);
  void text(std::string_view key, std::string_view value);

  std::string finish() const;

 private:
  std::vector<std::string> sections_;
};

/// Reads what a StateWriter wrote, in the same order within each section. Throws StateMismatch for
/// another pipeline's state, and DataError for text that is damaged.
class StateReader {
 public:
  explicit StateReader(std::string_view saved);

  std::uint64_t version() const noexcept { return version_; }

  void section(std::string_view kind);
  void setting(std::string_view key, std::string_view value);
  void setting(std::string_view key, std::uint64_t value) { setting(key, std::to_string(value)); }
  /// A counter goes on from what is read, so by default it must be far from wrapping around.
  std::uint64_t number(std::string_view key, std::uint64_t most = INT64_MAX);
  std::vector<std::uint64_t> numbers(std::string_view key);
  std::string text(std::string_view key);

  /// Reports the state as damaged unless the values that were read make sense.
  static void require(bool sensible);
  /// Throws StateMismatch unless the setting `key` was saved with the value that it has now.
  static void require_same(std::string_view key, const std::string& saved, std::string_view now);

 private:
  std::string_view value_of(std::string_view key);

  std::string_view rest_;
  std::uint64_t version_ = 0;
};

}  // namespace stoker::detail
