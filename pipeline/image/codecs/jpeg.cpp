#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>  // libjpeg's headers need FILE.
#include <cstdlib>
#include <string>
#include <string_view>

// clang-format off: jerror.h numbers its messages by the configuration that jpeglib.h brings in.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/codecs/error_trap.h"
#include "stoker/pipeline/image/codecs/exif.h"
#include "stoker/pipeline/image/codecs/huffman_scan.h"
#include "stoker/pipeline/image/codecs/jpeg_hooks.h"
#include "stoker/pipeline/image/codecs/numbers.h"
#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

/// Encoders write about ten scans. Each costs a pass over the image, however few bytes it has.
constexpr int max_scans = 500;

/// Warnings after which every pixel is still right. After the others, libjpeg makes pixels up.
bool is_harmless(int warning) {
  return warning == JWRN_EXTRANEOUS_DATA || warning == JWRN_JFIF_MAJOR ||
         warning == JWRN_ADOBE_XFORM || warning == JWRN_NOT_SEQUENTIAL;
}

/// Compressed data escapes every 0xFF, so these two bytes can only be the marker. It is nearly
/// always last, so the search runs backwards.
bool has_end_marker(const std::uint8_t* scans, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(scans), size);
  return bytes.rfind("\xFF\xD9") != std::string_view::npos;
}

/// A Huffman code has at least one bit, so the first scan needs as many as it has blocks. libjpeg
/// would find that out only after asking for the memory of all of them.
void check_enough_data(const jpeg_decompress_struct& jpeg) {
  if (jpeg.arith_code != FALSE) return;
  std::size_t blocks = 0;
  for (const jpeg_component_info* component : std::span(jpeg.cur_comp_info, jpeg.comps_in_scan)) {
    blocks += std::size_t{component->width_in_blocks} * component->height_in_blocks;
  }
  if (blocks / 8 > jpeg.src->bytes_in_buffer) {
    refuse_too_few_bytes("JPEG", jpeg.src->bytes_in_buffer,
                         {static_cast<int>(jpeg.image_height), static_cast<int>(jpeg.image_width)});
  }
}

/// Looks at the segments where they lie, since libjpeg would copy all that it is asked to keep.
int orientation_in_segments(std::span<const std::uint8_t> header) noexcept {
  for (std::size_t at = 2; at + 4 <= header.size();) {
    const std::uint8_t marker = header[at + 1];
    const bool has_length = marker >= 0xC0 && marker != 0xFF && (marker & 0xF8U) != JPEG_RST0;
    if (header[at] != 0xFF || !has_length) {
      ++at;
      continue;
    }
    const std::size_t length = std::max<std::size_t>(big_endian(header, at + 2, 2), 2);
    if (length > header.size() - at - 2) break;
    const std::span<const std::uint8_t> segment = header.subspan(at + 4, length - 2);
    if (marker == JPEG_APP0 + 1 && has_exif_name(segment)) return exif_orientation(segment);
    at += 2 + length;
  }
  return 1;
}

/// In place, leaving the fourth channel as if it were alpha. Adobe's files store ink inverted.
void cmyk_to_rgb(std::uint8_t* pixels, std::ptrdiff_t count, bool inverted) {
  const unsigned flip = inverted ? 0 : 255;
  for (std::uint8_t* pixel = pixels; pixel != pixels + (4 * count); pixel += 4) {
    const unsigned white = pixel[3] ^ flip;
    for (int c = 0; c < 3; ++c) {
      pixel[c] = static_cast<std::uint8_t>((((pixel[c] ^ flip) * white) + 127) / 255);
    }
  }
}

class JpegDecoder final : public Decoder {
 public:
  JpegDecoder(const Decoding& decoding, const JpegHooks& hooks)
      : decoding_(decoding), hooks_(hooks) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level >= 0) return;
      if (!is_harmless(jpeg->err->msg_code)) fail(jpeg);
      auto& warning = owner(jpeg).warning_;
      if (warning[0] == '\0') jpeg->err->format_message(jpeg, warning.data());
    };
    progress_.progress_monitor = [](j_common_ptr jpeg) {
      if (owner(jpeg).jpeg_.input_scan_number > max_scans) {
        owner(jpeg).trap_.raise("it has an absurd number of scans");
      }
    };
    create();
  }

  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() override { jpeg_destroy_decompress(&jpeg_); }

  Size open(std::span<const std::uint8_t> file) override {
    forget_image();
    if (!hooks_.shortens_tables) {
      jpeg_destroy_decompress(&jpeg_);
      create();
    }
    file_ = file;
    divisor_ = 1;
    warning_[0] = '\0';
    trap_.run([&] {
      jpeg_mem_src(&jpeg_, file.data(), file.size());
      jpeg_read_header(&jpeg_, TRUE);
    });
    const Size size = checked_size(jpeg_.image_height, jpeg_.image_width, decoding_.max_pixels);
    // Only after the header: a thumbnail within it has an end marker of its own.
    if (!has_end_marker(jpeg_.src->next_input_byte, jpeg_.src->bytes_in_buffer)) {
      throw DataError("the JPEG is cut short: it has no end marker");
    }
    check_enough_data(jpeg_);
    orientation_ = orientation_in_segments(file.first(file.size() - jpeg_.src->bytes_in_buffer));
    return size;
  }

  int orientation() const noexcept override { return orientation_; }
  std::string_view warning() const noexcept override { return warning_.data(); }

  int shrink(int most) override {
    if (decoding_.dct_scaling)
      divisor_ = std::bit_floor(static_cast<unsigned>(std::clamp(most, 1, 8)));
    return static_cast<int>(divisor_);
  }

  View read(const Region& region, int channels) override {
    gave_up_ = false;
    const unsigned divisor = divisor_;
    try {
      return decode(region, channels, hooks_.replaces_huffman);
    } catch (const DataError&) {
      if (!gave_up_) throw;
    }
    open(file_);
    divisor_ = divisor;
    return decode(region, channels, /*own_huffman=*/false);
  }

  /// Whether the last image had to be left to libjpeg's own Huffman decoder.
  bool gave_up() const noexcept { return gave_up_; }

 private:
  void create() {
    trap_.run([this] { jpeg_create_decompress(&jpeg_); });
    jpeg_.progress = &progress_;
    if (!hooks_.shortens_tables) return;
    // libjpeg keeps an image's tables for the next, so a file without its own would decode
    // differently after different files. This makes them last for one image, like all else.
    allocate_ = jpeg_.mem->alloc_small;
    jpeg_.mem->alloc_small = [](j_common_ptr jpeg, int pool, std::size_t size) {
      return owner(jpeg).allocate_(jpeg, is_table_size(size) ? JPOOL_IMAGE : pool, size);
    };
  }

  View decode(const Region& region, int channels, bool own_huffman) {
    const bool is_cmyk = jpeg_.jpeg_color_space == JCS_CMYK || jpeg_.jpeg_color_space == JCS_YCCK;
    const J_COLOR_SPACE wanted = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_.out_color_space = is_cmyk ? JCS_CMYK : wanted;
    jpeg_.scale_num = 1;
    jpeg_.scale_denom = divisor_;
    jpeg_.dct_method = decoding_.fast_idct ? JDCT_IFAST : JDCT_ISLOW;
    jpeg_.do_fancy_upsampling = TRUE;
    // It only affects progressive files that omit scans, and would make them depend on the crop.
    jpeg_.do_block_smoothing = FALSE;

    int left = 0;
    trap_.run([&] {
      jpeg_start_decompress(&jpeg_);
      left = narrow_to(region);
      own_huffman = own_huffman && HuffmanScan::suits(jpeg_);
      if (own_huffman) take_over_huffman(left);
      if (region.top > 0) jpeg_skip_scanlines(&jpeg_, region.top);
    });

    const Size size{region.size.height, static_cast<int>(jpeg_.output_width)};
    std::uint8_t* const pixels = pixels_.room_for(area(size) * jpeg_.output_components);
    const View decoded = View::dense(pixels, size, jpeg_.output_components);
    trap_.run([&] { read_rows(pixels, decoded.stride, size.height); });
    if (own_huffman && jpeg_.output_scanline == jpeg_.output_height) note_spare_bytes();
    if (is_cmyk) cmyk_to_rgb(pixels, area(size), jpeg_.saw_Adobe_marker != 0);
    forget_image();
    return decoded.crop({0, region.left - left, region.size});
  }

  static JpegDecoder& owner(j_common_ptr jpeg) {
    return *static_cast<JpegDecoder*>(jpeg->client_data);
  }

  [[noreturn]] static void fail(j_common_ptr jpeg) {
    if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY) owner(jpeg).trap_.raise_out_of_memory();
    if (jpeg->err->msg_code == JWRN_JPEG_EOF) owner(jpeg).trap_.raise("it is cut short");
    std::array<char, JMSG_LENGTH_MAX> message{};
    jpeg->err->format_message(jpeg, message.data());
    owner(jpeg).trap_.raise(message.data());
  }

  void forget_image() noexcept {
    jpeg_abort_decompress(&jpeg_);
    std::ranges::fill(jpeg_.quant_tbl_ptrs, nullptr);
    std::ranges::fill(jpeg_.dc_huff_tbl_ptrs, nullptr);
    std::ranges::fill(jpeg_.ac_huff_tbl_ptrs, nullptr);
  }

  /// Has libjpeg leave out columns that the region does not need. Returns the first that it keeps.
  int narrow_to(const Region& region) {
    // For these rare files, libjpeg-turbo 2 would leave part of each row's colour unwritten.
    if (divisor_ > 1 && std::max(jpeg_.max_h_samp_factor, jpeg_.max_v_samp_factor) > 2) return 0;
    // Upsampling takes the ends of what is decoded for the image's edges, and changes its method
    // below three chroma samples. The margin keeps both effects away from the region.
    const int margin = jpeg_.max_h_samp_factor == 1 ? 0 : 2 * jpeg_.max_h_samp_factor;
    const int right =
        std::min(region.left + region.size.width + margin, static_cast<int>(jpeg_.output_width));
    JDIMENSION left = std::max(region.left - margin, 0);
    JDIMENSION width = right - left;
    jpeg_crop_scanline(&jpeg_, &left, &width);
    return static_cast<int>(left);
  }

  /// `left` is the first column that libjpeg makes.
  void take_over_huffman(unsigned left) {
    const unsigned blocks_across = jpeg_.num_components == 1 ? 1 : jpeg_.max_h_samp_factor;
    const unsigned mcu_width = blocks_across * DCTSIZE / divisor_;
    scan_.start(jpeg_, left / mcu_width, (left + jpeg_.output_width + mcu_width - 1) / mcu_width);
    decode_mcu_of(jpeg_) = [](j_decompress_ptr jpeg, JBLOCKROW* blocks) -> boolean {
      auto& decoder = *static_cast<JpegDecoder*>(jpeg->client_data);
      if (decoder.scan_.next(blocks)) return TRUE;
      decoder.gave_up_ = true;
      decoder.trap_.raise("its data is irregular");
    };
  }

  /// libjpeg warns of bytes after the last row only when it reads on to the end marker. We never
  /// let it do that, so we give the warning ourselves.
  void note_spare_bytes() noexcept {
    if (warning_[0] != '\0' || !scan_.has_spare_bytes()) return;
    constexpr std::string_view message = "Corrupt JPEG data: extraneous bytes after the last row";
    warning_[message.copy(warning_.data(), message.size())] = '\0';
  }

  void read_rows(std::uint8_t* pixels, std::ptrdiff_t stride, int height) {
    constexpr int at_once = 16;
    std::array<JSAMPROW, at_once> rows{};
    for (int y = 0; y < height;) {
      const int count = std::min(at_once, height - y);
      for (int i = 0; i < count; ++i) rows[i] = pixels + ((y + i) * stride);
      const JDIMENSION done = jpeg_read_scanlines(&jpeg_, rows.data(), count);
      if (done == 0) trap_.raise("it has too few rows");
      y += static_cast<int>(done);
    }
  }

  Decoding decoding_;
  JpegHooks hooks_;
  std::span<const std::uint8_t> file_;
  unsigned divisor_ = 1;
  int orientation_ = 1;
  std::array<char, JMSG_LENGTH_MAX> warning_{};
  HuffmanScan scan_;
  bool gave_up_ = false;
  ErrorTrap trap_{"the JPEG cannot be decoded: "};
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  decltype(jpeg_memory_mgr::alloc_small) allocate_ = nullptr;
  Scratch<std::uint8_t> pixels_;
};

// Empty if the decoder fails, or leaves the work to libjpeg.
std::string test_pixels(const JpegHooks& hooks) {
  const std::string& file = jpeg_test_picture();
  try {
    const auto decoder = std::make_unique<JpegDecoder>(Decoding(), hooks);
    const Size size =
        decoder->open({reinterpret_cast<const std::uint8_t*>(file.data()), file.size()});
    const View pixels = decoder->read({0, 0, size}, 3);
    if (!decoder->gave_up()) return {pixels.row(0), pixels.row(0) + pixels.stride * size.height};
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): the result tells.
  }
  return "";
}

JpegHooks tested_hooks() {
  if (std::getenv("STOKER_PLAIN_JPEG") != nullptr) return {};
  const JpegHooks found = probe_jpeg_hooks();
  const std::string plain = test_pixels({});
  return !plain.empty() && test_pixels(found) == plain ? found : JpegHooks();
}

}  // namespace

const JpegHooks& jpeg_hooks() {
  static const JpegHooks hooks = tested_hooks();
  return hooks;
}

std::unique_ptr<Decoder> make_jpeg_decoder(const Decoding& decoding) {
  return std::make_unique<JpegDecoder>(decoding, jpeg_hooks());
}

std::unique_ptr<Decoder> make_plain_jpeg_decoder(const Decoding& decoding) {
  return std::make_unique<JpegDecoder>(decoding, JpegHooks());
}

}  // namespace stoker::image::detail
