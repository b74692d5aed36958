#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stoker/pipeline/core/decoding_notes.h"

namespace stoker::image::detail {

/// All that a Huffman decoder carries from one MCU to the next.
struct ScanState {
  std::size_t bits_used = 0;
  std::array<unsigned, 4> last_dc{};
};

/// The states of one JPEG's scan at every few MCUs of each row, so that a crop need not decode what
/// lies before it. They are known from the start of the scan up to where it has ever been decoded,
/// and the thread's workspace keeps them between epochs, under a hash of the file's bytes.
class EntryPoints {
 public:
  struct Grid {
    unsigned rows = 0;
    unsigned columns = 0;
    /// In pixels.
    unsigned mcu_width = 0;
  };
  struct Point {
    unsigned mcu = 0;
    ScanState state;
  };

  /// Takes up what is known of this file.
  void start(std::span<const std::uint8_t> file, const Grid& grid);
  /// Leaves what it has learnt for the next time.
  void finish();

  /// The MCU before which `add` is to be called next.
  unsigned next_unknown() const noexcept { return next_unknown_; }
  void add(const ScanState& state) noexcept;
  /// The last point that is known at or before an MCU.
  std::optional<Point> before(unsigned mcu) const noexcept;

 private:
  static constexpr unsigned never = ~0U;

  unsigned mcu_of(std::size_t point) const noexcept;

  stoker::detail::DecodingNotes* notes_ = nullptr;
  stoker::detail::DecodingNotes::Key key_;
  unsigned columns_ = 1;
  unsigned spacing_ = 1;
  unsigned per_row_ = 1;
  std::size_t most_ = 0;
  std::size_t found_ = 0;
  unsigned next_unknown_ = never;
  std::vector<std::uint64_t> packed_;
};

}  // namespace stoker::image::detail
