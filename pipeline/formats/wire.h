#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace stoker::detail {

enum class WireType : std::uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

struct WireField {
  bool is(std::uint64_t wanted, WireType wanted_type) const noexcept {
    return number == wanted && type == wanted_type;
  }

  std::uint64_t number = 0;
  WireType type = WireType::varint;
  std::uint64_t value = 0;  // The value of a varint.
  std::string_view bytes;   // The content of any other type.
};

/// Walks the fields of one protobuf message, in place. Malformed bytes throw DataError.
class WireReader {
 public:
  explicit WireReader(std::string_view message) noexcept : rest_(message) {}

  bool at_end() const noexcept { return rest_.empty(); }

  WireField field() {
    const std::uint64_t tag = varint();
    WireField found{.number = tag >> 3U, .type = static_cast<WireType>(tag & 7U)};
    if (found.number == 0) malformed();
    if (found.type == WireType::bytes) {
      found.bytes = take(varint());
    } else if (found.type == WireType::varint) {
      found.value = varint();
    } else if (found.type == WireType::fixed32 || found.type == WireType::fixed64) {
      found.bytes = take(found.type == WireType::fixed32 ? 4 : 8);
    } else {
      malformed();
    }
    return found;
  }

  /// A quicker `field`, for when the next one is probably the bytes of field `number`, below 16.
  /// If it is not, this moves nothing and returns false.
  [[gnu::always_inline]] bool bytes_if_next(std::uint64_t number, std::string_view& bytes) {
    if (rest_.size() < 2 || rest_[0] != static_cast<char>(number << 3U | 2U)) return false;
    rest_.remove_prefix(1);
    bytes = take(varint());
    return true;
  }

  [[gnu::always_inline]] std::uint64_t varint() {
    if (!rest_.empty() && static_cast<unsigned char>(rest_.front()) < 0x80) [[likely]] {
      return static_cast<unsigned char>(take(1).front());
    }
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const std::uint64_t byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      value |= (byte & 0x7FU) << shift;
      if (byte < 0x80) return value;
    }
    malformed();
  }

  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) malformed();
    const std::string_view bytes(rest_.begin(), rest_.begin() + static_cast<std::ptrdiff_t>(size));
    rest_.remove_prefix(size);
    return bytes;
  }

 private:
  [[noreturn]] static void malformed();

  std::string_view rest_;
};

/// Little-endian, as an element of a packed list.
template <class Number>
void append_raw(std::string& bytes, Number value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}
void append_varint(std::string& message, std::uint64_t value);
void append_varint_field(std::string& message, std::uint64_t number, std::uint64_t value);
/// A fixed32, fixed64, float or double.
template <class Number>
void append_fixed_field(std::string& message, std::uint64_t number, Number value) {
  static_assert(sizeof(Number) == 4 || sizeof(Number) == 8);
  const WireType type = sizeof(Number) == 4 ? WireType::fixed32 : WireType::fixed64;
  append_varint(message, (number << 3U) | static_cast<std::uint64_t>(type));
  append_raw(message, value);
}
/// A string, a nested message, or a packed list.
void append_bytes_field(std::string& message, std::uint64_t number, std::string_view bytes);

}  // namespace stoker::detail
