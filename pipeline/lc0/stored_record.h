#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace stoker::lc0::detail {

inline constexpr std::size_t policy_moves = 1858;
inline constexpr std::size_t stored_planes = 104;
/// The size of a record, by its version from 3 on.
inline constexpr std::array<std::size_t, 5> record_sizes{8276, 8292, 8308, 8356, 8396};

/// Whether these are the first bytes of a chunk, be it of a version that Stoker does not know.
bool is_chunk(std::string_view head);

/// The size of the record that begins with these four bytes. Throws DataError if none does.
std::size_t record_size_at(const std::byte* record);

/// The eight bytes that follow a record's planes.
struct BoardState {
  std::uint8_t us_queenside = 0;
  std::uint8_t us_kingside = 0;
  std::uint8_t them_queenside = 0;
  std::uint8_t them_kingside = 0;
  std::uint8_t side_or_en_passant = 0;
  std::uint8_t rule50 = 0;
  std::uint8_t flags = 0;
  std::int8_t result = 0;
};

/// A view of one record as it is in its chunk. A field that its version lacks reads as 0.
class StoredRecord {
 public:
  /// `bytes` has one of the `record_sizes`, which says what version to expect.
  explicit StoredRecord(std::span<const std::byte> bytes) noexcept;

  /// What is wrong with it, if anything. The other methods are for a sound record.
  std::optional<std::string> problem(std::optional<std::uint32_t> wanted_format) const;

  std::uint32_t input_format() const noexcept;
  const std::byte* policy() const noexcept { return body_; }
  const std::byte* planes() const noexcept { return body_ + policy_moves * sizeof(float); }
  /// What a policy holds for most moves: -1 for an illegal one, or 0 in version 3.
  float usual_policy() const noexcept { return version_ == 3 ? 0.0F : -1.0F; }
  BoardState state() const noexcept;

  /// Win, draw and loss: the game's, and as the search saw them.
  std::array<float, 3> winner() const noexcept;
  std::array<float, 3> q() const noexcept;
  float plies_left() const noexcept;

  /// How far the search moved the network's value and its policy, where the record says.
  struct Surprise {
    double q = 0;
    double policy = 0;
  };
  std::optional<Surprise> surprise() const noexcept;

 private:
  /// By its place among the floats that follow the board's state.
  float value(std::size_t index) const noexcept;

  std::span<const std::byte> bytes_;
  std::uint32_t version_;
  const std::byte* body_;
};

}  // namespace stoker::lc0::detail
