#pragma once

#include <cstdint>
#include <initializer_list>

namespace stoker::detail {

/// A property of an input that some options depend on. Its format or its transform states it.
enum class Trait : std::uint8_t {
  images,        ///< Each sample has a picture that goes through a recipe.
  image_files,   ///< The pictures are decoded from files, such as JPEGs, and are not raw pixels.
  transparency,  ///< The pictures can have an alpha channel.
  labels,        ///< Each sample has a class, which its transform checks.
  label_field,   ///< Each record has a label, whatever its sample is made of.
  targets,       ///< Each picture comes with a mask, objects or a caption.
  tokens,        ///< Each sample is a document's tokens, or a row of several documents'.
  games,         ///< The records are the positions of games.
};

/// A set of traits.
class Traits {
 public:
  constexpr Traits() = default;
  constexpr Traits(std::initializer_list<Trait> traits) {
    for (const Trait trait : traits) bits_ |= bit_of(trait);
  }

  constexpr bool has(Trait trait) const noexcept { return (bits_ & bit_of(trait)) != 0; }
  constexpr bool empty() const noexcept { return bits_ == 0; }

  constexpr Traits operator|(Traits other) const noexcept {
    other.bits_ |= bits_;
    return other;
  }
  constexpr Traits without(Traits other) const noexcept {
    other.bits_ = bits_ & ~other.bits_;
    return other;
  }

 private:
  static constexpr std::uint32_t bit_of(Trait trait) noexcept {
    return 1U << static_cast<unsigned>(trait);
  }

  std::uint32_t bits_ = 0;
};

}  // namespace stoker::detail
