#include "stoker/pipeline/image/codecs/huffman_scan.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "stoker/pipeline/image/kernels/jpeg_pixels.h"

namespace stoker::image::detail {
namespace {

constexpr unsigned last_place = DCTSIZE2 - 1;

/// Where each coefficient goes in its block. Places beyond the last go to the last, as in libjpeg,
/// which lets the end of a block be stored as a zero.
template <int Stride>
constexpr auto zigzag = [] {
  std::array<std::uint8_t, 256> order{};
  order.fill((7 * Stride) + 7);
  std::size_t place = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int i = 0; i <= diagonal; ++i) {
      const int row = diagonal % 2 == 1 ? i : diagonal - i;
      const int column = diagonal - row;
      if (row < 8 && column < 8)
        order[place++] = static_cast<std::uint8_t>((Stride * row) + column);
    }
  }
  return order;
}();

/// The next bits, at the top of a word. After `refill` there are at least 56, and no step takes
/// more than 31, so the next code can be looked up before the next refill, and need not wait for
/// it.
class Bits {
 public:
  Bits(const std::uint8_t* data, std::size_t used) noexcept : next_(data + (used / 8)) {
    refill();
    drop(used % 8);
  }

  std::uint64_t word() const noexcept { return word_; }
  /// For a `length` that is not 0.
  std::uint64_t first(unsigned length) const noexcept { return word_ >> (-length % 64); }
  std::size_t used(const std::uint8_t* data) const noexcept {
    return (8 * (next_ - data)) - count_;
  }

  void refill() noexcept {
    std::uint64_t more = 0;
    std::memcpy(&more, next_, sizeof(more));
    if constexpr (std::endian::native == std::endian::little) more = __builtin_bswap64(more);
    word_ |= more >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56U;
  }

  void drop(unsigned length) noexcept {
    word_ <<= length;
    count_ -= length;
  }

  /// Takes a code and the value after it.
  unsigned take(HuffmanTable::Code code) noexcept {
    const unsigned size = code.symbol % 16;
    const unsigned mask = (1U << size) - 1;
    const unsigned stored = first(code.length + size) & mask;
    drop(code.length + size);
    return stored - (mask * static_cast<unsigned>(stored <= mask / 2));
  }

 private:
  const std::uint8_t* next_;
  std::uint64_t word_ = 0;
  unsigned count_ = 0;
};

// NOLINTBEGIN(readability-non-const-parameter): only a stride of 0 leaves the block alone.
template <int Stride>
[[gnu::always_inline]] inline bool decode_ac(Bits& bits, const HuffmanTable& table,
                                             JCOEF* block) noexcept {
  const auto keep = [&](std::size_t at, std::uint64_t value) {
    if constexpr (Stride != 0) block[zigzag<Stride>[at]] = static_cast<JCOEF>(value);
  };
  for (std::size_t place = 0; place < last_place;) {
    const HuffmanTable::Pair& pair = table.pair(bits.word());
    bits.refill();
    const std::size_t first_place = place + pair.first_advance;
    const unsigned length = pair.length;
    if (first_place < last_place) [[likely]] {
      place += pair.advance;
      keep(first_place, bits.first(pair.first_length) - pair.first_bias);
      keep(place, bits.first(length) - pair.bias);
      bits.drop(length);
      continue;
    }
    if (length != 0) {
      // The block ends here, so what looks like a second coefficient belongs to the next.
      keep(first_place, bits.first(pair.first_length) - pair.first_bias);
      bits.drop(pair.first_length);
      break;
    }
    const HuffmanTable::Code code = table.code(bits.word());
    if (code.length == 0) return false;
    place += HuffmanTable::advance_of(code.symbol);
    keep(place, bits.take(code));
  }
  return true;
}
// NOLINTEND(readability-non-const-parameter)

const HuffmanTable* prepared(HuffmanTable& table, const JHUFF_TBL& from, bool with_pairs) {
  table.assign(std::span(from.bits).subspan<1>(), from.huffval, with_pairs);
  return &table;
}

}  // namespace

bool HuffmanScan::suits(jpeg_decompress_struct& jpeg) {
  // A lossless file has no range of coefficients.
  return jpeg.arith_code == FALSE && jpeg_has_multiple_scans(&jpeg) == FALSE &&
         jpeg.data_precision == 8 && jpeg.Ss == 0 && jpeg.Se == DCTSIZE2 - 1 &&
         jpeg.unread_marker == 0;
}

void HuffmanScan::start(const jpeg_decompress_struct& jpeg, std::span<const std::uint8_t> file) {
  // libjpeg has checked the tables of this scan.
  block_count_ = jpeg.blocks_in_MCU;
  for (int i = 0; i < block_count_; ++i) {
    const int component = jpeg.MCU_membership[i];
    const int dc = jpeg.cur_comp_info[component]->dc_tbl_no;
    const int ac = jpeg.cur_comp_info[component]->ac_tbl_no;
    blocks_[i] = {prepared(dc_tables_[dc], *jpeg.dc_huff_tbl_ptrs[dc], /*with_pairs=*/false),
                  prepared(ac_tables_[ac], *jpeg.ac_huff_tbl_ptrs[ac], /*with_pairs=*/true),
                  component};
  }
  restart_interval_ = jpeg.restart_interval;
  const unsigned mcus = jpeg.MCUs_per_row * jpeg.MCU_rows_in_scan;
  bytes_.start({jpeg.src->next_input_byte, jpeg.src->bytes_in_buffer},
               restart_interval_ == 0 ? 0 : (mcus - 1) / restart_interval_);
  const unsigned blocks_across = jpeg.num_components == 1 ? 1 : jpeg.max_h_samp_factor;
  points_.start(file, {jpeg.MCU_rows_in_scan, jpeg.MCUs_per_row, blocks_across * DCTSIZE});
  state_ = {};
  mcu_ = restarts_ = 0;
  if (points_.next_unknown() == 0) points_.add(state_);
}

template <int Stride, class BlockAt>
[[gnu::always_inline]] inline bool HuffmanScan::decode_mcu(const BlockAt& block_at) noexcept {
  bytes_.reach(state_.bits_used / 8);
  if (restart_interval_ != 0 && mcu_ == (restarts_ + 1) * restart_interval_ && !restart())
    return false;
  Bits bits(bytes_.data(), state_.bits_used);
  for (int i = 0; i < block_count_; ++i) {
    const Block& block = blocks_[i];
    const HuffmanTable::Code code = block.dc->code(bits.word());
    if (code.length == 0) return false;
    bits.refill();
    const unsigned dc = state_.last_dc[block.component] += bits.take(code);
    JCOEF* const coefficients = block_at(i);
    if constexpr (Stride != 0) coefficients[0] = static_cast<JCOEF>(dc);
    if (!decode_ac<Stride>(bits, *block.ac, coefficients)) return false;
  }
  state_.bits_used = bits.used(bytes_.data());
  if (state_.bits_used > 8 * bytes_.end_of(restarts_)) return false;
  if (++mcu_ == points_.next_unknown()) points_.add(state_);
  return true;
}

bool HuffmanScan::seek(unsigned mcu) noexcept {
  if (mcu == mcu_) return true;
  if (const auto point = points_.before(mcu); point && point->mcu > mcu_) {
    mcu_ = point->mcu;
    state_ = point->state;
    restarts_ = restart_interval_ == 0 ? 0 : (mcu_ - 1) / restart_interval_;
    bytes_.reach(state_.bits_used / 8);
    if (state_.bits_used > 8 * bytes_.end_of(restarts_)) return false;
  }
  while (mcu_ < mcu) {
    if (!decode_mcu<0>([](int /*block*/) -> JCOEF* { return nullptr; })) return false;
  }
  return true;
}

bool HuffmanScan::decode(JBLOCKROW* blocks) noexcept {
  return decode_mcu<DCTSIZE>([blocks](int block) -> JCOEF* { return *blocks[block]; });
}

bool HuffmanScan::decode(unsigned count, const TilePlace* places) noexcept {
  constexpr std::size_t per_tile = tile_width / DCTSIZE;
  for (std::size_t mcu = 0; mcu < count; ++mcu) {
    const auto block_at = [places, mcu](int block) {
      const std::size_t x = places[block].first + (mcu * places[block].step);
      return places[block].tiles + (x / per_tile * tile_size) + (x % per_tile * DCTSIZE);
    };
    if (!decode_mcu<tile_width>(block_at)) return false;
  }
  return true;
}

bool HuffmanScan::has_spare_bytes() noexcept {
  bytes_.reach(state_.bits_used / 8);
  return (8 * bytes_.end_of(restarts_)) - state_.bits_used >= 8;
}

bool HuffmanScan::restart() noexcept {
  if (!bytes_.has_ended(restarts_) || has_spare_bytes()) return false;
  state_ = {8 * bytes_.end_of(restarts_++)};
  bytes_.reach(state_.bits_used / 8);
  return true;
}

}  // namespace stoker::image::detail
