#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "stoker/pipeline/image/codecs/stored_pixels.h"
#include "stoker/pipeline/image/detail/view.h"
#include "stoker/pipeline/image/recipe.h"

namespace stoker::image::detail {

/// An image whose pixels can be read, once.
class Source {
 public:
  virtual ~Source() = default;

  /// Before `read`: lets the source divide both its sides by up to `most`, rounding them up, and
  /// returns what it divides by. Regions then count the smaller image's pixels.
  virtual int shrink(int /*most*/) { return 1; }

  /// Exactly the pixels that the whole image has in `region`, valid until the next image.
  /// `channels` (1 or 3) is a wish: a source that gains nothing by it gives 1, 3 or 4.
  virtual View read(const Region& region, int channels) = 0;

  /// In place of `read`, for a region that is too large to hold. If it returns true, `next_strip`
  /// gives the region's rows from the top, each strip valid until the next.
  virtual bool begin_strips(const Region& /*region*/, int /*channels*/) { return false; }
  virtual View next_strip(int /*rows*/) { return {}; }

  /// What `read` leaves out. It drops an alpha channel, and keeps the high byte of 16 bits.
  virtual Depth depth() const noexcept { return {}; }
  /// Only where the depth is not plain. It may follow `read`, whose pixels it may overwrite.
  virtual StoredPixels read_stored() { return {}; }
};

/// Reads one format. It serves image after image, also after it has thrown DataError.
class Decoder : public Source {
 public:
  /// Reads the header and returns a size within the limits. A file that is cut short must fail
  /// here, since `read` may never come to the cut. The bytes outlive the call to `read`.
  virtual Size open(std::span<const std::uint8_t> file) = 0;

  /// These describe the image last opened, and no longer need its bytes. EXIF's, from 1 to 8.
  virtual int orientation() const noexcept { return 1; }
  /// Whether every reader of the format follows the orientation, which is then not optional.
  virtual bool is_always_turned() const noexcept { return false; }
  /// Whether it has one number of up to 8 bits a pixel, which `Decoding::palette_indices` gives.
  virtual bool has_indices() const noexcept { return false; }
  /// The first irregularity met so far that leaves every pixel right, if any.
  virtual std::string_view warning() const noexcept { return {}; }
};

/// Throws DataError for a file whose data is too short for its size, however well it compresses.
[[noreturn]] void refuse_too_few_bytes(std::string_view format, std::size_t bytes, Size size);

std::unique_ptr<Decoder> make_jpeg_decoder(const Decoding& decoding);
/// The same by libjpeg's public interface alone. It gives the same pixels and the same errors, more
/// slowly.
std::unique_ptr<Decoder> make_plain_jpeg_decoder(const Decoding& decoding);
std::unique_ptr<Decoder> make_png_decoder(const Decoding& decoding);
std::unique_ptr<Decoder> make_bmp_decoder(const Decoding& decoding);
/// PBM, PGM and PPM.
std::unique_ptr<Decoder> make_netpbm_decoder(const Decoding& decoding);
/// These three read the first frame or page.
std::unique_ptr<Decoder> make_tiff_decoder(const Decoding& decoding);
std::unique_ptr<Decoder> make_gif_decoder(const Decoding& decoding);
std::unique_ptr<Decoder> make_webp_decoder(const Decoding& decoding);

}  // namespace stoker::image::detail
