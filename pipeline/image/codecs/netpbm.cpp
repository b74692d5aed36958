#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>

#include <fmt/format.h>

#include "stoker/pipeline/formats/netpbm_numbers.h"
#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/codecs/numbers.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

using stoker::detail::is_netpbm_space;
using stoker::detail::NetpbmNumbers;

class NetpbmDecoder final : public Decoder {
 public:
  explicit NetpbmDecoder(const Decoding& decoding) : decoding_(decoding) {}

  Size open(std::span<const std::uint8_t> file) override {
    const int kind = file[1] - '1';
    plain_ = kind < 3;
    bitmap_ = kind % 3 == 0;
    channels_ = kind % 3 == 2 ? 3 : 1;
    NetpbmNumbers header(file.subspan(2));
    const auto width = header.next();
    const auto height = header.next();
    const auto largest = bitmap_ ? 1 : header.next();
    if (!width || !height || !largest || header.unread().empty() ||
        !is_netpbm_space(header.unread()[0])) {
      throw DataError("the Netpbm image is cut short or damaged within its header");
    }
    if (*largest == 0 || *largest > UINT16_MAX) {
      throw DataError(fmt::format(
          "the Netpbm image is damaged: its largest value is {}, not 1 to 65535", *largest));
    }
    size_ = checked_size(*height, *width, decoding_.max_pixels);
    largest_ = *largest;
    raster_ = header.unread().subspan(1);
    if (raster_.size() < least_row_bytes() * size_.height)
      refuse_too_few_bytes("Netpbm image", raster_.size(), size_);
    return size_;
  }

  bool has_indices() const noexcept override { return channels_ == 1 && largest_ <= UINT8_MAX; }
  /// Any other largest value says which bits are in use.
  Depth depth() const noexcept override { return {.bits = largest_ == UINT16_MAX ? 16 : 8}; }

  View read(const Region& region, int /*channels*/) override {
    return narrowed(read_stored(), depth().bits, narrowed_).crop(region);
  }

  StoredPixels read_stored() override {
    if (!plain_ && largest_ == UINT8_MAX) return {raster_.data(), size_, channels_};
    const int bits = depth().bits;
    const std::ptrdiff_t count = area(size_) * channels_;
    std::uint8_t* const pixels = pixels_.room_for(count * (bits / 8));
    NetpbmNumbers text(raster_);
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      const std::uint32_t value = plain_ ? plain_value(text) : binary_value(i);
      if (value > largest_) {
        throw DataError(fmt::format("the Netpbm image is damaged: it has the value {}, above {}",
                                    value, largest_));
      }
      if (bits == 8) {
        pixels[i] = level_of(value);
      } else {
        const auto wide = static_cast<std::uint16_t>(value);
        std::memcpy(pixels + (2 * i), &wide, sizeof(wide));
      }
    }
    return {pixels, size_, channels_, bits};
  }

 private:
  std::size_t least_row_bytes() const noexcept {
    const std::size_t values = std::size_t{1} * size_.width * channels_;
    if (plain_) return values;
    if (bitmap_) return (values + 7) / 8;
    return largest_ > UINT8_MAX ? 2 * values : values;
  }

  std::uint32_t plain_value(NetpbmNumbers& text) const {
    if (const auto value = text.next(bitmap_ ? 1 : 9)) return *value;
    throw DataError("the Netpbm image is cut short or damaged within its pixels");
  }

  std::uint32_t binary_value(std::size_t index) const noexcept {
    if (!bitmap_) return largest_ > UINT8_MAX ? big_endian(raster_, 2 * index, 2) : raster_[index];
    const std::size_t x = index % size_.width;
    const unsigned byte = raster_[(index / size_.width * least_row_bytes()) + (x / 8)];
    return (byte >> (7 - (x % 8))) & 1U;
  }

  /// In a bitmap, 1 is black.
  std::uint8_t level_of(std::uint32_t value) const noexcept {
    if (decoding_.palette_indices) return static_cast<std::uint8_t>(value);
    if (bitmap_) return value == 0 ? UINT8_MAX : 0;
    return static_cast<std::uint8_t>((value * UINT8_MAX + largest_ / 2) / largest_);
  }

  Decoding decoding_;
  Size size_;
  int channels_ = 1;
  /// Whether the values are written as text.
  bool plain_ = false;
  bool bitmap_ = false;
  std::uint32_t largest_ = 1;
  std::span<const std::uint8_t> raster_;
  Scratch<std::uint8_t> pixels_;
  Scratch<std::uint8_t> narrowed_;
};

}  // namespace

std::unique_ptr<Decoder> make_netpbm_decoder(const Decoding& decoding) {
  return std::make_unique<NetpbmDecoder>(decoding);
}

}  // namespace stoker::image::detail
