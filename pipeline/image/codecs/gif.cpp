#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <optional>

#include <fmt/format.h>
#include <gif_lib.h>

#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/codecs/numbers.h"
#include "stoker/pipeline/image/codecs/palette.h"
#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

/// A code of 12 bits stands for at most 4096 pixels, and shorter ones for fewer a bit.
constexpr std::size_t most_pixels_a_byte = 4096 * 8 / 12;

/// Steps through a GIF's blocks. giflib would keep each frame's palette while it did so, and stop
/// at the stray bytes that some writers leave between blocks.
class GifBlocks {
 public:
  explicit GifBlocks(std::span<const std::uint8_t> file) noexcept : unread_(file) {}

  std::span<const std::uint8_t> unread() const noexcept { return unread_; }

  std::span<const std::uint8_t> take(std::size_t count) {
    if (count > unread_.size()) throw DataError("the GIF is cut short: it has no end marker");
    const std::span<const std::uint8_t> taken = unread_.first(count);
    unread_ = unread_.subspan(count);
    return taken;
  }

  /// The palette that a descriptor's `flags` announce, if any.
  std::span<const std::uint8_t> take_palette(unsigned flags) {
    return take((flags & 0x80U) == 0 ? 0 : 6U << (flags & 7U));
  }

  /// A chain of pieces, each with its length before it and the last one empty.
  std::span<const std::uint8_t> take_pieces() {
    const std::span<const std::uint8_t> start = unread_;
    while (!take(take(1)[0]).empty()) {
    }
    return start.first(start.size() - unread_.size());
  }

 private:
  std::span<const std::uint8_t> unread_;
};

struct GifFrame {
  Region box;
  bool interlaced = false;
  std::span<const std::uint8_t> palette;
  std::size_t compressed_bytes = 0;
  /// The file from the frame's descriptor on.
  std::span<const std::uint8_t> bytes;
};

GifFrame take_frame(GifBlocks& blocks) {
  GifFrame frame{.bytes = blocks.unread()};
  const std::span<const std::uint8_t> descriptor = blocks.take(9);
  const auto number = [&](std::size_t at) {
    return static_cast<int>(little_endian(descriptor, at, 2));
  };
  frame.box = {number(2), number(0), {number(6), number(4)}};
  frame.interlaced = (descriptor[8] & 0x40U) != 0;
  frame.palette = blocks.take_palette(descriptor[8]);
  blocks.take(1);  // The length of the first codes.
  frame.compressed_bytes = blocks.take_pieces().size();
  return frame;
}

[[noreturn]] void refuse_gif(int error) {
  if (error == D_GIF_ERR_NOT_ENOUGH_MEM) throw std::bad_alloc();
  const char* const message = GifErrorString(error);
  throw DataError(fmt::format("the GIF cannot be decoded: {}",
                              message != nullptr ? message : "its compressed data is damaged"));
}

/// The rows of one frame in the order that they are stored, by giflib.
class GifRows {
 public:
  GifRows(std::span<const std::uint8_t> screen, const GifFrame& frame) : unread_(screen) {
    int error = 0;
    gif_.reset(DGifOpen(&unread_, supply, &error));
    if (!gif_) refuse_gif(error);
    unread_ = frame.bytes;
    if (DGifGetImageDesc(gif_.get()) != GIF_OK) refuse_gif(gif_->Error);
  }
  GifRows(const GifRows&) = delete;
  GifRows& operator=(const GifRows&) = delete;

  void next(std::uint8_t* row, int width) {
    if (DGifGetLine(gif_.get(), row, width) != GIF_OK) refuse_gif(gif_->Error);
  }

 private:
  struct Close {
    void operator()(GifFileType* gif) const noexcept {
      int ignored = 0;
      DGifCloseFile(gif, &ignored);
    }
  };

  static int supply(GifFileType* gif, GifByteType* to, int wanted) {
    auto& unread = *static_cast<std::span<const std::uint8_t>*>(gif->UserData);
    const std::size_t count = std::min<std::size_t>(wanted, unread.size());
    std::copy_n(unread.data(), count, to);
    unread = unread.subspan(count);
    return static_cast<int>(count);
  }

  std::span<const std::uint8_t> unread_;
  std::unique_ptr<GifFileType, Close> gif_;
};

class GifDecoder final : public Decoder {
 public:
  explicit GifDecoder(const Decoding& decoding) : decoding_(decoding) {}

  Size open(std::span<const std::uint8_t> file) override {
    GifBlocks blocks(file);
    const std::span<const std::uint8_t> header = blocks.take(13);
    const std::span<const std::uint8_t> palette = blocks.take_palette(header[10]);
    screen_ = file.first(header.size() + palette.size());
    find_first_frame(blocks);
    if (frame_.palette.empty()) frame_.palette = palette;

    // As in Pillow, the screen grows to hold a frame that reaches beyond it.
    const Region& box = frame_.box;
    size_ =
        checked_size(std::max<std::int64_t>(little_endian(header, 8, 2), box.top + box.size.height),
                     std::max<std::int64_t>(little_endian(header, 6, 2), box.left + box.size.width),
                     decoding_.max_pixels);
    if (area(box.size) == 0) throw DataError("the GIF is damaged: its first frame has no pixels");
    if (area(box.size) / most_pixels_a_byte > frame_.compressed_bytes) {
      refuse_too_few_bytes("GIF", frame_.compressed_bytes, box.size);
    }
    return size_;
  }

  bool has_indices() const noexcept override { return true; }
  Depth depth() const noexcept override { return {.has_alpha = transparent_.has_value()}; }

  View read(const Region& region, int /*channels*/) override {
    const View indices = read_indices(region);
    if (decoding_.palette_indices || frame_.palette.empty()) return indices;
    return coloured(indices, palette(), pixels_);
  }

  StoredPixels read_stored() override {
    const Palette colours = palette();
    std::uint8_t* const pixels = pixels_.room_for(area(size_) * 4);
    std::uint8_t* to = pixels;
    for (const std::uint8_t index : std::span(read_indices({.size = size_}).data, area(size_))) {
      to = std::ranges::copy(colours[index], to).out;
      *to++ = index == transparent_ ? 0 : UINT8_MAX;
    }
    return {pixels, size_, 4};
  }

 private:
  /// Without one in the file, an index is a grey level.
  Palette palette() const {
    Palette colours{};
    for (std::size_t i = 0; frame_.palette.empty() && i < colours.size(); ++i)
      colours[i].fill(static_cast<std::uint8_t>(i));
    for (std::size_t i = 0; i < frame_.palette.size(); ++i) {
      colours[i / 3][i % 3] = frame_.palette[i];
    }
    return colours;
  }

  /// Goes on to the end, to see that the file is whole.
  void find_first_frame(GifBlocks& blocks) {
    std::optional<GifFrame> first;
    transparent_.reset();
    for (std::uint8_t kind = blocks.take(1)[0]; kind != ';'; kind = blocks.take(1)[0]) {
      if (kind == ',') {
        const GifFrame frame = take_frame(blocks);
        if (!first) first = frame;
      } else if (kind == '!') {
        const bool is_control = blocks.take(1)[0] == GRAPHICS_EXT_FUNC_CODE;
        const std::span<const std::uint8_t> pieces = blocks.take_pieces();
        const bool has_transparency = is_control && pieces[0] >= 4 && (pieces[1] & 1U) != 0;
        if (has_transparency && !first) transparent_ = pieces[4];
      }
    }
    if (!first) throw DataError("the GIF is damaged: it has no frame");
    frame_ = *first;
  }

  View read_indices(const Region& region) {
    std::uint8_t* const indices = indices_.room_for(area(region.size));
    const Region shown = overlap(region, frame_.box);
    // The transparent index lies around a frame that is smaller than the screen, as in Pillow.
    if (shown.size != region.size)
      std::fill_n(indices, area(region.size), transparent_.value_or(0));
    const Region from = relative(shown, frame_.box);
    const Region to = relative(shown, region);

    const Size size = frame_.box.size;
    std::uint8_t* const row = row_.room_for(size.width);
    GifRows rows(screen_, frame_);
    const auto read_rows = [&](int first, int step) {
      for (int y = first; y < size.height; y += step) {
        rows.next(row, size.width);
        if (y < from.top || y >= from.top + shown.size.height) continue;
        const std::ptrdiff_t below = to.top + y - from.top;
        std::copy_n(row + from.left, shown.size.width,
                    indices + (below * region.size.width) + to.left);
      }
    };
    if (frame_.interlaced) {
      read_rows(0, 8);
      for (const int first : {4, 2, 1}) read_rows(first, 2 * first);
    } else {
      read_rows(0, 1);
    }
    return View::dense(indices, region.size, 1);
  }

  Decoding decoding_;
  /// The file's header and global palette.
  std::span<const std::uint8_t> screen_;
  GifFrame frame_;
  Size size_;
  std::optional<std::uint8_t> transparent_;
  Scratch<std::uint8_t> row_;
  Scratch<std::uint8_t> indices_;
  Scratch<std::uint8_t> pixels_;
};

}  // namespace

std::unique_ptr<Decoder> make_gif_decoder(const Decoding& decoding) {
  return std::make_unique<GifDecoder>(decoding);
}

}  // namespace stoker::image::detail
