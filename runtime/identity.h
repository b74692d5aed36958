#pragma once

#include <compare>
#include <cstdint>

namespace stoker {

/// Which element this is. It stays with the element through every stage, keys its random numbers,
/// and does not depend on any speed setting.
struct Identity {
  /// Which source of a mix or a concat it comes from, counting the innermost parts from 0.
  std::uint32_t source = 0;
  /// The file's place in the source's list, whatever order the files are read in.
  std::uint32_t file = 0;
  std::uint64_t epoch = 0;
  std::uint64_t record = 0;
  /// Tells apart the elements that one-to-many stages made of one record, or a sampler's draws.
  std::uint64_t part = 0;

  /// The `part` of a sampler's draw is its position with these bits set.
  static constexpr std::uint64_t drawn = std::uint64_t{0xFFFF} << 48U;

  auto operator<=>(const Identity&) const = default;
};

}  // namespace stoker
