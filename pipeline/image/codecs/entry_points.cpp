#include "stoker/pipeline/image/codecs/entry_points.h"

#include <algorithm>

#include "stoker/pipeline/core/workspace.h"

namespace stoker::image::detail {
namespace {

// A crop decodes half of this in vain in each row, and a photograph's points take about 2K.
constexpr unsigned pixels_between_points = 80;
// A smaller file decodes in little more time than looking it up would take.
constexpr std::size_t smallest_file = 4096;

// A point is one word: the position, and then three DC values, which fit in any sound file.
constexpr unsigned position_bits = 28;
constexpr unsigned dc_bits = 12;
constexpr unsigned dc_offset = 1U << (dc_bits - 1);

std::optional<std::uint64_t> packed(const ScanState& state) noexcept {
  if (state.bits_used >> position_bits != 0 || state.last_dc[3] != 0) return std::nullopt;
  std::uint64_t word = state.bits_used;
  for (unsigned i = 0; i < 3; ++i) {
    const unsigned dc = state.last_dc[i] + dc_offset;
    if (dc >> dc_bits != 0) return std::nullopt;
    word |= std::uint64_t{dc} << (position_bits + (i * dc_bits));
  }
  return word;
}

ScanState unpacked(std::uint64_t word) noexcept {
  ScanState state{word % (1U << position_bits)};
  for (unsigned i = 0; i < 3; ++i)
    state.last_dc[i] = ((word >> (position_bits + (i * dc_bits))) % (1U << dc_bits)) - dc_offset;
  return state;
}

}  // namespace

void EntryPoints::start(std::span<const std::uint8_t> file, const Grid& grid) {
  packed_.clear();
  next_unknown_ = never;
  notes_ = file.size() < smallest_file ? nullptr : stoker::detail::Workspace::notes_of_thread();
  if (notes_ == nullptr) return;
  columns_ = grid.columns;
  spacing_ = std::max(pixels_between_points / grid.mcu_width, 1U);
  per_row_ = (columns_ + spacing_ - 1) / spacing_;
  most_ = (std::size_t{grid.rows} * per_row_) + 1;  // The last is the end of the scan.
  key_ = stoker::detail::DecodingNotes::key_of(std::as_bytes(file));
  notes_->find(key_, packed_);
  packed_.resize(std::min(packed_.size(), most_));
  packed_.reserve(most_);
  found_ = packed_.size();
  next_unknown_ = mcu_of(found_);
}

void EntryPoints::finish() {
  if (notes_ != nullptr && packed_.size() > found_) notes_->keep(key_, packed_, most_);
  notes_ = nullptr;
}

unsigned EntryPoints::mcu_of(std::size_t point) const noexcept {
  if (point >= most_) return never;
  return static_cast<unsigned>((point / per_row_ * columns_) + (point % per_row_ * spacing_));
}

void EntryPoints::add(const ScanState& state) noexcept {
  const std::optional<std::uint64_t> word = packed(state);
  if (word) packed_.push_back(*word);
  next_unknown_ = word ? mcu_of(packed_.size()) : never;
}

std::optional<EntryPoints::Point> EntryPoints::before(unsigned mcu) const noexcept {
  if (packed_.empty()) return std::nullopt;
  const std::size_t wanted = (std::size_t{mcu / columns_} * per_row_) + (mcu % columns_ / spacing_);
  const std::size_t point = std::min(wanted, packed_.size() - 1);
  return Point{mcu_of(point), unpacked(packed_[point])};
}

}  // namespace stoker::image::detail
