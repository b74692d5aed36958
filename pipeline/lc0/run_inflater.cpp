// DEFLATE as in RFC 1951, inside gzip's frame as in RFC 1952.

#include "stoker/pipeline/lc0/run_inflater.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include <libdeflate.h>

namespace stoker::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr unsigned longest_code = 15;
constexpr std::size_t literal_symbols = 288;
constexpr std::size_t distance_symbols = 32;

template <class T>
T load(const std::byte* from) noexcept {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

class Bits {
 public:
  Bits(const std::byte* next, const std::byte* end) noexcept : next_(next), end_(end) {}

  /// Leaves at least 56. False once it is past the end, and so well within the slack.
  bool refill() noexcept {
    held_ |= load<std::uint64_t>(next_) << count_;
    next_ += (63 - count_) / 8;
    count_ |= 56U;
    return next_ <= end_ + 8;
  }
  std::uint64_t peek() const noexcept { return held_; }
  void drop(unsigned count) noexcept {
    held_ >>= count;
    count_ -= count;
  }
  unsigned take(unsigned count) noexcept {
    const auto value = static_cast<unsigned>(held_ & ((std::uint64_t{1} << count) - 1));
    drop(count);
    return value;
  }
  /// The first byte of which it has used nothing.
  const std::byte* position() const noexcept { return next_ - count_ / 8; }

 private:
  const std::byte* next_;
  const std::byte* end_;
  std::uint64_t held_ = 0;
  unsigned count_ = 0;
};

// One word, so that a look-up is one load. From its lowest byte on: the bits that it takes, with
// those that are added to its value; its kind, above the bits of its code alone; and its value.
class Symbol {
 public:
  enum Kind : std::uint16_t { literal = 0x1000, number = 0x2000, end = 0x4000, invalid = 0x8000 };

  Symbol() = default;
  constexpr explicit Symbol(Kind kind, std::size_t value = 0, std::size_t extra_bits = 0)
      : word_(static_cast<std::uint32_t>((value << 16U) | kind | extra_bits)) {}
  Symbol with_code(unsigned bits) const noexcept {
    Symbol coded = *this;
    coded.word_ += bits * 0x101U;
    return coded;
  }

  bool is(unsigned kinds) const noexcept { return (word_ & kinds) != 0; }
  unsigned bits() const noexcept { return word_ & 63U; }
  unsigned value() const noexcept { return word_ >> 16U; }
  std::size_t take_number(Bits& from) const noexcept {
    return value() + (from.take(bits()) >> ((word_ >> 8U) & 15U));
  }

 private:
  std::uint32_t word_;
};

constexpr auto literal_alphabet = [] {
  std::array<Symbol, literal_symbols> all{};
  for (std::size_t i = 0; i < 256; ++i) all[i] = Symbol(Symbol::literal, i);
  all[256] = Symbol(Symbol::end);
  for (std::size_t i = 0, length = 3; i < 28; ++i) {
    const std::size_t extra = i < 4 ? 0 : i / 4 - 1;
    all[257 + i] = Symbol(Symbol::number, length, extra);
    length += std::size_t{1} << extra;
  }
  all[285] = Symbol(Symbol::number, 258);
  all[286] = all[287] = Symbol(Symbol::invalid);
  return all;
}();

constexpr auto distance_alphabet = [] {
  std::array<Symbol, distance_symbols> all{};
  for (std::size_t i = 0, distance = 1; i < 30; ++i) {
    const std::size_t extra = i < 2 ? 0 : i / 2 - 1;
    all[i] = Symbol(Symbol::number, distance, extra);
    distance += std::size_t{1} << extra;
  }
  all[30] = all[31] = Symbol(Symbol::invalid);
  return all;
}();

/// A Huffman code. Its words of up to `table_bits` are looked up, and longer ones searched for.
template <unsigned table_bits>
class Code {
 public:
  /// False if the lengths ask for more words than there are.
  bool assign(std::span<const std::uint8_t> lengths, std::span<const Symbol> alphabet) noexcept {
    counts_ = {};
    for (const std::uint8_t length : lengths) ++counts_[length];
    std::array<unsigned, longest_code + 2> words{};
    std::array<unsigned, longest_code + 2> places{};
    for (unsigned length = 1; length <= longest_code; ++length) {
      if (words[length] + counts_[length] > 1U << length) return false;
      words[length + 1] = 2 * (words[length] + counts_[length]);
      places[length + 1] = places[length] + counts_[length];
    }
    table_ = {};
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      const std::uint8_t length = lengths[i];
      if (length == 0) continue;
      const Symbol symbol = alphabet[i].with_code(length);
      by_word_[places[length]++] = symbol;
      if (length > table_bits) continue;
      for (std::size_t at = reversed(words[length]++, length); at < table_.size();
           at += 1U << length) {
        table_[at] = symbol;
      }
    }
    return true;
  }

  Symbol peek(const Bits& bits) const noexcept {
    const Symbol symbol = table_[bits.peek() % table_.size()];
    if (symbol.is(~0U)) [[likely]] {
      return symbol;
    }
    return search(bits.peek());
  }

 private:
  static unsigned reversed(unsigned word, unsigned length) noexcept {
    word = ((word & 0x5555U) << 1U) | ((word >> 1U) & 0x5555U);
    word = ((word & 0x3333U) << 2U) | ((word >> 2U) & 0x3333U);
    word = ((word & 0x0F0FU) << 4U) | ((word >> 4U) & 0x0F0FU);
    return (((word & 0xFFU) << 8U) | (word >> 8U)) >> (16 - length);
  }

  [[gnu::noinline]] Symbol search(std::uint64_t bits) const noexcept {
    std::uint64_t beyond = 0;  // How far the word so far lies after the last one of its length.
    for (unsigned length = 1, place = 0; length <= longest_code; ++length, bits >>= 1U) {
      beyond = 2 * beyond + (bits & 1U);
      if (beyond < counts_[length]) return by_word_[place + beyond];
      beyond -= counts_[length];
      place += counts_[length];
    }
    return Symbol(Symbol::invalid);
  }

  std::array<Symbol, std::size_t{1} << table_bits> table_;
  std::array<std::uint16_t, longest_code + 1> counts_;
  std::array<Symbol, literal_symbols> by_word_;
};

using Words [[gnu::vector_size(16)]] = std::uint32_t;

// It writes up to 320 bytes. A run is always written at its longest, which costs less than to ask.
inline void copy_match(std::byte* to, std::size_t distance, std::size_t length) noexcept {
  const std::byte* from = to - distance;
  if (distance == 4 || distance == 1) {
    const std::uint32_t word =
        distance == 4 ? load<std::uint32_t>(from) : load<std::uint8_t>(from) * 0x01010101U;
    const Words run = Words{} + word;
    for (std::size_t i = 0; i < 258; i += sizeof(run)) std::memcpy(to + i, &run, sizeof(run));
  } else if (distance >= 32) {
    for (std::size_t i = 0; i < length; i += 64) {
      std::memcpy(to + i, from + i, 32);
      std::memcpy(to + i + 32, from + i + 32, 32);
    }
  } else {
    // Of each eight bytes, the first `distance` are right, and the next step mends the others.
    for (std::size_t i = 0; i < length; i += std::min<std::size_t>(distance, 8)) {
      std::memmove(to + i, from + i, 8);
    }
  }
}

class RunInflater {
 public:
  RunInflater(const std::byte* begin, const std::byte* end, std::span<std::byte> out) noexcept
      : bits_(begin, end), end_(end), out_(out) {}

  bool inflate() noexcept {
    for (bool last = false; !last;) {
      if (!bits_.refill()) return false;
      last = bits_.take(1) != 0;
      const unsigned type = bits_.take(2);
      const bool sound =
          type == 0 ? copy_stored()
                    : (type == 1 ? use_fixed_codes() : type == 2 && read_codes()) && decode_block();
      if (!sound) return false;
    }
    return written_ == out_.size() && bits_.position() == end_;
  }

 private:
  bool copy_stored() noexcept {
    const std::byte* from = bits_.position();
    const auto length = load<std::uint16_t>(from);
    if ((length ^ load<std::uint16_t>(from + 2)) != 0xFFFF || end_ - from < length + 4 ||
        length > out_.size() - written_) {
      return false;
    }
    std::memcpy(out_.data() + written_, from + 4, length);
    written_ += length;
    bits_ = Bits(from + 4 + length, end_);
    return true;
  }

  bool use_fixed_codes() noexcept {
    std::array<std::uint8_t, literal_symbols + distance_symbols> lengths{};
    lengths.fill(8);
    std::fill(&lengths[144], &lengths[256], 9);
    std::fill(&lengths[256], &lengths[280], 7);
    std::ranges::fill(std::span(lengths).last(distance_symbols), 5);
    return use_codes(lengths, literal_symbols);
  }

  bool use_codes(std::span<const std::uint8_t> lengths, std::size_t literals) noexcept {
    return literals_.assign(lengths.first(literals), literal_alphabet) &&
           distances_.assign(lengths.subspan(literals), distance_alphabet);
  }

  bool read_codes() noexcept {
    const std::size_t literals = 257 + bits_.take(5);
    const std::size_t count = literals + 1 + bits_.take(5);
    constexpr std::array<std::uint8_t, 19> order{16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                 11, 4,  12, 3, 13, 2, 14, 1, 15};
    std::array<std::uint8_t, order.size()> first_lengths{};
    for (const std::uint8_t symbol : std::span(order).first(4 + bits_.take(4))) {
      if (!bits_.refill()) return false;
      first_lengths[symbol] = static_cast<std::uint8_t>(bits_.take(3));
    }
    Code<7> code;
    if (!code.assign(first_lengths, literal_alphabet)) return false;

    std::array<std::uint8_t, literal_symbols + distance_symbols> lengths{};
    for (std::size_t i = 0; i < count;) {
      if (!bits_.refill()) return false;
      const Symbol symbol = code.peek(bits_);
      bits_.drop(symbol.bits());
      if (symbol.is(Symbol::invalid) || (symbol.value() == 16 && i == 0)) return false;
      if (symbol.value() < 16) {
        lengths[i++] = static_cast<std::uint8_t>(symbol.value());
        continue;
      }
      const std::size_t run =
          symbol.value() == 18 ? 11 + bits_.take(7) : 3 + bits_.take(symbol.value() - 14U);
      if (run > count - i) return false;
      if (symbol.value() == 16) std::fill_n(&lengths[i], run, std::uint8_t{lengths[i - 1]});
      i += run;
    }
    return use_codes(std::span(lengths).first(count), literals);
  }

  // A match takes up to 48 bits, so one refill serves each turn. The next symbol is looked up
  // early, while a copy or a mispredicted branch takes its time.
  bool decode_block() noexcept {
    Bits bits = bits_;  // Copies, which no store of a byte can alias.
    std::byte* const out = out_.data();
    const std::size_t size = out_.size();
    if (!bits.refill()) return false;
    Symbol symbol = literals_.peek(bits);
    for (std::size_t written = written_; written <= size;) {
      if (symbol.is(Symbol::literal)) {
        out[written++] = static_cast<std::byte>(symbol.value());
        bits.drop(symbol.bits());
        symbol = literals_.peek(bits);
        if (!bits.refill()) return false;
        continue;
      }
      if (!symbol.is(Symbol::number)) {
        bits.drop(symbol.bits());
        bits_ = bits;
        written_ = written;
        return symbol.is(Symbol::end);
      }
      const std::size_t length = symbol.take_number(bits);
      const Symbol back = distances_.peek(bits);
      const std::size_t distance = back.take_number(bits);
      if (back.is(Symbol::invalid) || distance > written || !bits.refill()) return false;
      symbol = literals_.peek(bits);
      copy_match(out + written, distance, length);
      written += length;
    }
    return false;
  }

  Bits bits_;
  const std::byte* end_;
  std::span<std::byte> out_;
  std::size_t written_ = 0;
  Code<11> literals_;
  Code<9> distances_;
};

// Where the compressed bytes begin, or 0.
std::size_t end_of_header(std::span<const std::byte> gzip) {
  const auto flags = std::to_integer<unsigned>(gzip[3]);
  // One with a CRC of its own is rare, and left to the library.
  if ((load<std::uint32_t>(gzip.data()) & 0xE2FFFFFFU) != 0x088B1FU) return 0;
  std::size_t at = 10;
  if ((flags & 4U) != 0) at += 2U + load<std::uint16_t>(&gzip[at]);
  for (const unsigned text : {8U, 16U}) {
    if ((flags & text) == 0) continue;
    while (at < gzip.size() && gzip[at] != std::byte{0}) ++at;
    ++at;
  }
  return at;
}

}  // namespace

bool inflate_runs(std::span<const std::byte> gzip, std::span<std::byte> out) {
  constexpr std::size_t trailer_size = 8;
  if (gzip.size() < 20) return false;
  const std::size_t begin = end_of_header(gzip);
  if (begin == 0 || begin > gzip.size() - trailer_size) return false;
  const std::byte* trailer = gzip.data() + gzip.size() - trailer_size;
  return RunInflater(gzip.data() + begin, trailer, out).inflate() &&
         load<std::uint32_t>(trailer + 4) == out.size() &&
         load<std::uint32_t>(trailer) == libdeflate_crc32(0, out.data(), out.size());
}

std::optional<Buffer> inflate_runs(const File& file, std::size_t limit, std::size_t usual,
                                   BufferPool& pool) {
  std::uint32_t size = 0;  // The trailer's last field.
  if (file.size() < sizeof(size) || file.size() > limit) return std::nullopt;
  const Buffer padded = pool.acquire(std::max<std::size_t>(file.size() + run_slack, usual / 32));
  const std::span<std::byte> gzip = padded.span().first(file.size());
  file.read(0, gzip);
  std::memset(padded.data() + gzip.size(), 0, run_slack);
  size = load<std::uint32_t>(&gzip[gzip.size() - sizeof(size)]);
  if (size > limit) return std::nullopt;
  Buffer whole = pool.acquire(std::max(size + run_slack, usual)).slice(0, size);
  return inflate_runs(gzip, whole.span()) ? std::optional(std::move(whole)) : std::nullopt;
}

}  // namespace stoker::detail
