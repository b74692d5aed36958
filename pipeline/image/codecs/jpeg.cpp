#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>  // libjpeg's headers need FILE.
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

// clang-format off: jerror.h numbers its messages by the configuration that jpeglib.h brings in.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "stoker/pipeline/image/codecs/baseline_rows.h"
#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/codecs/error_trap.h"
#include "stoker/pipeline/image/codecs/huffman_scan.h"
#include "stoker/pipeline/image/codecs/jpeg_coefficients.h"
#include "stoker/pipeline/image/codecs/jpeg_header.h"
#include "stoker/pipeline/image/codecs/jpeg_hooks.h"
#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/pipeline/image/kernels/jpeg_pixels.h"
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
    is_irregular_ = false;
    warning_[0] = '\0';
    trap_.run([&] {
      jpeg_mem_src(&jpeg_, file.data(), file.size());
      jpeg_read_header(&jpeg_, TRUE);
    });
    const Size size = checked_size(jpeg_.image_height, jpeg_.image_width, decoding_.max_pixels);
    check_scans(jpeg_);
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
    begin_strips(region, channels);
    return next_strip(region.size.height);
  }

  bool begin_strips(const Region& region, int channels) override {
    unread_ = region;
    channels_ = channels;
    gave_up_ = false;
    is_started_ = false;
    return true;
  }

  View next_strip(int rows) override {
    try {
      return decode(rows);
    } catch (const DataError&) {
      if (!is_irregular_) throw;
    }
    const unsigned divisor = divisor_;
    open(file_);
    divisor_ = divisor;
    gave_up_ = true;
    is_started_ = false;
    return decode(rows);
  }

  /// Whether the last image had to be left to libjpeg's own Huffman decoder.
  bool gave_up() const noexcept { return gave_up_; }

 private:
  void create() {
    trap_.run([this] { jpeg_create_decompress(&jpeg_); });
    jpeg_.progress = &progress_;
    jpeg_.mem->request_virt_barray = [](j_common_ptr jpeg, int /*pool*/, boolean /*zeroed*/,
                                        JDIMENSION across, JDIMENSION rows,
                                        JDIMENSION /*at_once*/) {
      jvirt_barray_ptr array = owner(jpeg).coefficients_.request(across, rows);
      if (array == nullptr) owner(jpeg).trap_.raise("its components do not fit its size");
      return array;
    };
    jpeg_.mem->access_virt_barray =
        [](j_common_ptr /*jpeg*/, jvirt_barray_ptr array, JDIMENSION first_row, JDIMENSION /*rows*/,
           boolean /*writes*/) { return JpegCoefficients::access(array, first_row); };
    if (!hooks_.shortens_tables) return;
    // libjpeg keeps an image's tables for the next, so a file without its own would decode
    // differently after different files. This makes them last for one image, like all else.
    allocate_ = jpeg_.mem->alloc_small;
    jpeg_.mem->alloc_small = [](j_common_ptr jpeg, int pool, std::size_t size) {
      return owner(jpeg).allocate_(jpeg, is_table_size(size) ? JPOOL_IMAGE : pool, size);
    };
  }

  bool is_cmyk() const noexcept {
    return jpeg_.jpeg_color_space == JCS_CMYK || jpeg_.jpeg_color_space == JCS_YCCK;
  }

  void start() {
    const J_COLOR_SPACE wanted = channels_ == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_.out_color_space = is_cmyk() ? JCS_CMYK : wanted;
    jpeg_.scale_num = 1;
    jpeg_.scale_denom = divisor_;
    jpeg_.dct_method = decoding_.fast_idct ? JDCT_IFAST : JDCT_ISLOW;
    jpeg_.do_fancy_upsampling = TRUE;
    // It only affects progressive files that omit scans, and would make them depend on the crop.
    jpeg_.do_block_smoothing = FALSE;

    if (jpeg_has_multiple_scans(&jpeg_) != FALSE) coefficients_.prepare(jpeg_);
    jpeg_start_decompress(&jpeg_);
    own_huffman_ = hooks_.replaces_huffman && !gave_up_ && HuffmanScan::suits(jpeg_);
    own_rows_ = own_huffman_ && BaselineRows::suits(jpeg_);
    if (own_huffman_) scan_.start(jpeg_, decoding_.entry_points ? file_ : file_.first(0));
    if (own_rows_) {
      rows_.start(jpeg_, scan_, unread_);
      return;
    }
    left_ = narrow_to(unread_);
    if (own_huffman_) take_over_huffman();
    if (unread_.top > 0) jpeg_skip_scanlines(&jpeg_, unread_.top);
  }

  View decode(int rows) {
    if (!std::exchange(is_started_, true)) trap_.run([this] { start(); });
    const Size size{rows, own_rows_ ? unread_.size.width : static_cast<int>(jpeg_.output_width)};
    std::uint8_t* const pixels =
        pixels_.room_for((area(size) + jpeg_slack) * jpeg_.output_components);
    const View decoded = View::dense(pixels, size, jpeg_.output_components);
    trap_.run([&] {
      own_rows_ ? write_rows(pixels, decoded.stride, rows)
                : read_rows(pixels, decoded.stride, rows);
      if (own_huffman_ && rows == unread_.size.height) finish_scan();
    });
    if (is_cmyk()) cmyk_to_rgb(pixels, area(size), jpeg_.saw_Adobe_marker != 0);
    unread_.top += rows;
    unread_.size.height -= rows;
    if (unread_.size.height == 0) forget_image();
    return decoded.crop({0, own_rows_ ? 0 : unread_.left - left_, {rows, unread_.size.width}});
  }

  /// Leaves the image to libjpeg, unless it is `sound`. The trap must be running.
  void require(bool sound) noexcept {
    is_irregular_ = !sound;
    if (!sound) trap_.raise("its data is irregular");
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

  void take_over_huffman() {
    const unsigned blocks_across = jpeg_.num_components == 1 ? 1 : jpeg_.max_h_samp_factor;
    const unsigned mcu_width = blocks_across * DCTSIZE / divisor_;
    first_column_ = left_ / mcu_width;
    end_column_ = (left_ + jpeg_.output_width + mcu_width - 1) / mcu_width;
    mcus_asked_ = 0;
    decode_mcu_of(jpeg_) = [](j_decompress_ptr jpeg, JBLOCKROW* blocks) -> boolean {
      auto& decoder = *static_cast<JpegDecoder*>(jpeg->client_data);
      const unsigned mcu = decoder.mcus_asked_++;
      const unsigned column = mcu % jpeg->MCUs_per_row;
      if (blocks != nullptr && column >= decoder.first_column_ && column < decoder.end_column_)
        decoder.require(decoder.scan_.seek(mcu) && decoder.scan_.decode(blocks));
      return TRUE;
    };
  }

  /// Goes as far through the scan as libjpeg would, so that the same damage is found. libjpeg warns
  /// of bytes after the last row only when it reads on to the end marker, which we never let it do.
  void finish_scan() {
    const auto bottom = static_cast<unsigned>(unread_.top + unread_.size.height);
    require(scan_.seek(own_rows_ ? rows_.mcus_up_to(bottom) : mcus_asked_));
    scan_.finish();
    if (bottom < jpeg_.output_height || warning_[0] != '\0' || !scan_.has_spare_bytes()) return;
    constexpr std::string_view message = "Corrupt JPEG data: extraneous bytes after the last row";
    warning_[message.copy(warning_.data(), message.size())] = '\0';
  }

  void write_rows(std::uint8_t* pixels, std::ptrdiff_t stride, int height) {
    for (int y = 0; y < height; ++y) require(rows_.write(unread_.top + y, pixels + (y * stride)));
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

  Region unread_;
  int channels_ = 0;
  bool is_started_ = false;
  bool own_huffman_ = false;
  bool own_rows_ = false;
  bool is_irregular_ = false;
  bool gave_up_ = false;
  HuffmanScan scan_;
  BaselineRows rows_;
  // Where libjpeg makes the rows: its first column, and the MCUs of each row that it uses.
  int left_ = 0;
  unsigned first_column_ = 0;
  unsigned end_column_ = 0;
  unsigned mcus_asked_ = 0;

  JpegCoefficients coefficients_;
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
