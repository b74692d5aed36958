#include <algorithm>
#include <array>
#include <bit>

#include <fmt/format.h>

#include "stoker/pipeline/image/codecs/bmp_header.h"
#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/codecs/numbers.h"
#include "stoker/pipeline/image/codecs/palette.h"
#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

/// The first pixel of a byte is in its highest bits.
std::uint8_t packed_index(std::span<const std::uint8_t> bytes, std::size_t pixel, unsigned bits) {
  const std::size_t bit = pixel * bits;
  const unsigned byte = bytes[bit / 8];
  return static_cast<std::uint8_t>((byte >> (8 - bits - (bit % 8))) & ((1U << bits) - 1));
}

/// Takes one colour out of a pixel, and stretches it to 8 bits as Pillow does.
class MaskedColour {
 public:
  explicit MaskedColour(std::uint32_t mask) noexcept {
    if (mask == 0) return;
    shift_ = std::countr_zero(mask) + std::max(std::popcount(mask) - 8, 0);
    largest_ = mask >> shift_;
    for (unsigned value = 0; value <= largest_; ++value) {
      levels_[value] = static_cast<std::uint8_t>(value * 255 / largest_);
    }
  }

  std::uint8_t of(std::uint32_t pixel) const noexcept {
    return levels_[(pixel >> shift_) & largest_];
  }

 private:
  unsigned shift_ = 0;
  unsigned largest_ = 0;
  std::array<std::uint8_t, 256> levels_{};
};

/// Pixels of one row of a run-length coded image.
struct BmpRun {
  /// Rows count as they are stored. It may reach beyond the image's right edge.
  Region place;
  /// Packed indices, which repeat if there is only one byte of them.
  std::span<const std::uint8_t> bytes;
};

/// Throws DataError unless the runs come to the image's last row.
template <class Paint>
void for_each_run(const BmpHeader& header, const Paint& paint) {
  std::span<const std::uint8_t> unread = header.data;
  const auto take = [&unread](std::size_t count) {
    if (count > unread.size()) throw DataError("the BMP is cut short: it ends within its pixels");
    const std::span<const std::uint8_t> taken = unread.first(count);
    unread = unread.subspan(count);
    return taken;
  };
  const auto [height, width] = header.size;
  for (int y = 0, x = 0; y < height - 1 || (y == height - 1 && x < width);) {
    const std::span<const std::uint8_t> code = take(2);
    int advance = 0;
    if (code[0] != 0) {
      advance = code[0];
      paint(BmpRun{{y, x, {1, advance}}, code.last(1)});
    } else if (code[1] == 0) {
      ++y;
      x = 0;
    } else if (code[1] == 1) {
      if (y == height - 1) return;
      throw DataError(fmt::format("the BMP is damaged: it ends in row {} of {}", y + 1, height));
    } else if (code[1] == 2) {
      const std::span<const std::uint8_t> jump = take(2);
      advance = jump[0];
      y += jump[1];
    } else {
      advance = code[1];
      const std::size_t words = ((code[1] * header.bits) + 15) / 16;
      paint(BmpRun{{y, x, {1, advance}}, take(2 * words)});
    }
    x = std::min(x + advance, width);
  }
}

class BmpDecoder final : public Decoder {
 public:
  explicit BmpDecoder(const Decoding& decoding) : decoding_(decoding) {}

  Size open(std::span<const std::uint8_t> file) override {
    header_ = read_bmp_header(file, decoding_.max_pixels);
    const std::size_t row_bits = std::size_t{header_.bits} * header_.size.width;
    stride_ = (row_bits + 31) / 32 * 4;
    if (header_.run_length) {
      for_each_run(header_, [](const BmpRun& /*run*/) {});
    } else if ((stride_ * (header_.size.height - 1)) + ((row_bits + 7) / 8) > header_.data.size()) {
      refuse_too_few_bytes("BMP", header_.data.size(), header_.size);
    }
    return header_.size;
  }

  bool has_indices() const noexcept override { return header_.bits <= 8; }
  Depth depth() const noexcept override { return {.has_alpha = header_.alpha_mask != 0}; }

  StoredPixels read_stored() override {
    return {read_colours<4>({.size = header_.size}).data, header_.size, 4};
  }

  View read(const Region& region, int /*channels*/) override {
    if (!has_indices()) return read_colours<3>(region);
    std::uint8_t* const indices = indices_.room_for(area(region.size));
    if (header_.run_length) {
      read_runs(region, indices);
    } else {
      read_packed(region, indices);
    }
    const View view = View::dense(indices, region.size, 1);
    return decoding_.palette_indices ? view : coloured(view, header_.palette, pixels_);
  }

 private:
  /// From the image's rows to the stored ones, and back.
  int other_order(int y) const noexcept {
    return header_.top_down ? y : header_.size.height - 1 - y;
  }

  std::span<const std::uint8_t> row(int y) const {
    return header_.data.subspan(stride_ * other_order(y));
  }

  template <int Channels>
  View read_colours(const Region& region) {
    const MaskedColour red(header_.masks[0]);
    const MaskedColour green(header_.masks[1]);
    const MaskedColour blue(header_.masks[2]);
    const MaskedColour alpha(Channels == 4 ? header_.alpha_mask : 0);
    const std::size_t bytes = header_.bits / 8;
    std::uint8_t* const pixels = pixels_.room_for(area(region.size) * Channels);
    std::uint8_t* to = pixels;
    for (int y = 0; y < region.size.height; ++y) {
      const std::span<const std::uint8_t> from = row(region.top + y);
      for (int x = 0; x < region.size.width; ++x) {
        const std::uint32_t pixel = little_endian(from, bytes * (region.left + x), bytes);
        *to++ = red.of(pixel);
        *to++ = green.of(pixel);
        *to++ = blue.of(pixel);
        if constexpr (Channels == 4) *to++ = alpha.of(pixel);
      }
    }
    return View::dense(pixels, region.size, Channels);
  }

  void read_packed(const Region& region, std::uint8_t* to) const {
    for (int y = 0; y < region.size.height; ++y) {
      const std::span<const std::uint8_t> from = row(region.top + y);
      for (int x = 0; x < region.size.width; ++x) {
        *to++ = packed_index(from, region.left + x, header_.bits);
      }
    }
  }

  void read_runs(const Region& region, std::uint8_t* indices) const {
    std::fill_n(indices, area(region.size), 0);  // For the pixels that a jump leaves out.
    for_each_run(header_, [&](BmpRun run) {
      run.place.top = other_order(run.place.top);
      const Region shown = overlap(region, run.place);
      const Region to = relative(shown, region);
      const std::size_t period = run.bytes.size() * 8 / header_.bits;
      for (int x = 0; x < shown.size.width; ++x) {
        indices[(std::ptrdiff_t{to.top} * region.size.width) + to.left + x] =
            packed_index(run.bytes, (shown.left - run.place.left + x) % period, header_.bits);
      }
    });
  }

  Decoding decoding_;
  BmpHeader header_;
  std::size_t stride_ = 0;
  Scratch<std::uint8_t> indices_;
  Scratch<std::uint8_t> pixels_;
};

}  // namespace

std::unique_ptr<Decoder> make_bmp_decoder(const Decoding& decoding) {
  return std::make_unique<BmpDecoder>(decoding);
}

}  // namespace stoker::image::detail
