#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "stoker/pipeline/image/recipe.h"
#include "stoker/runtime/random.h"

namespace stoker::image {

/// An image that needs no decoding: uint8 in HWC order, with no gap between rows.
struct Pixels {
  std::span<const std::byte> bytes;
  int height = 0;
  int width = 0;
  /// 1 (grey), 3 (RGB) or 4 (RGB and an alpha).
  int channels = 0;
};

/// What an image's file says of it.
struct ImageFacts {
  /// "JPEG", "PNG", "WebP", "GIF", "BMP", "TIFF", "PPM", "PGM" or "PBM", by its content. It stays
  /// valid for ever.
  std::string_view format;
  /// As stored, whatever the orientation.
  int height = 0;
  int width = 0;
  /// EXIF's, from 1 to 8, whether or not it is applied. 1 is upright, or not said, or a TIFF's,
  /// which is no matter of choice.
  int orientation = 1;
  /// The first irregularity that the decoder met and that left every pixel right, such as stray
  /// bytes in a JPEG. It may not meet those below the crop.
  std::string warning;
  /// Whether `Decoding::background` applies to it.
  bool has_alpha = false;
  /// 16 if `Decoding::bits_in_use` does, and else 8.
  int bits = 8;
};

/// Whether the bytes begin as an image file does, even one of a format that Stoker cannot decode.
/// The first 32 bytes are enough.
bool is_image(std::span<const std::byte> bytes) noexcept;

/// Decodes images and applies a recipe to them, one at a time: `plan`, then `write`.
///
///     Preprocessor preprocessor(imagenet_eval(224), /*channels=*/3);
///     Random random{seed, index};
///     const Size size = preprocessor.plan(jpeg_bytes, random);
///     std::vector<float> pixels(3 * size.height * size.width);
///     preprocessor.write(std::as_writable_bytes(std::span(pixels)));
///
/// It owns its decoders and scratch memory, and is used by one thread at a time. The output depends
/// on the image, the recipe and the random numbers alone: not on the thread, the destination's
/// address or earlier images. A bad image is a DataError without a location, from either step,
/// after which the next image can be planned. Nothing is ever printed.
///
/// **Formats.** The format is told from the content, never from the name. The pixels are those of
/// Pillow's `convert("RGB")`, except that Pillow clips 16-bit grey to white. Gamma and colour
/// profiles are ignored.
///
/// - JPEG: baseline, progressive and arithmetic, in grey, YCbCr, RGB, CMYK and YCCK, with 8 bits.
///   The DCT is the accurate one, and upsampling is smooth.
/// - PNG: every colour type and depth, interlaced or not. 16 bits keep their high byte.
/// - WebP: lossy and lossless. An animation gives its first frame, with black around it if it is
///   smaller than the canvas.
/// - GIF: the first frame, interlaced or not. A frame that is smaller than the screen is surrounded
///   by its transparent colour, or else by its palette's first.
/// - BMP: the headers of Windows and OS/2, with 1, 2, 4, 8, 16, 24 or 32 bits, colour masks, RLE4
///   and RLE8, and either order of rows.
/// - TIFF and BigTIFF: the first page, read by libtiff. It may be grey or RGB of 8 or 16 bits, in
///   strips, tiles or planes, or bilevel, palette, CMYK or YCbCr. Floats, signed values and further
///   bands are refused.
/// - PPM, PGM and PBM: binary and plain. Values are scaled by the header's largest one.
/// - Raw pixels: uint8 in HWC order, with 1, 3 or 4 channels. A record's `image/channels` must
///   agree, and float32 is refused.
///
/// HEIC, AVIF, JPEG 2000, JPEG XL, PAM, OpenEXR, PSD, QOI, ICO, SVG and PDF are refused by name,
/// and so are a web page and a Git LFS pointer. A JPEG of 12 bits, or one that gives its height
/// only after its pixels, is refused as it is by Pillow and TensorFlow.
///
/// **Damage.**
///
/// - A file that is cut short is an error, whatever the crop, and also if the cut is in a later
///   frame. A BMP or a TIFF may lack what follows its last pixel.
/// - A PNG whose header, palette or pixel chunk fails its CRC is an error, whatever the crop.
/// - A JPEG with stray bytes, or with an unknown JFIF version or Adobe transform, is decoded, and
///   `facts` has a warning.
/// - Stray bytes between a GIF's blocks, and bytes after any file's end, are ignored.
/// - Damage within the compressed data of a JPEG, WebP, GIF, BMP or TIFF is an error if the decoder
///   notices it, and never gives grey fill. These formats have no checksum, and a JPEG's rows below
///   the crop are not read.
class Preprocessor {
 public:
  /// Images are decoded to `channels`, 1 or 3, whatever they hold. The recipe is copied. Throws
  /// ConfigError as `Recipe::output` does.
  Preprocessor(const Recipe& recipe, int channels);
  Preprocessor(Preprocessor&& other) noexcept;
  Preprocessor& operator=(Preprocessor&& other) noexcept;
  ~Preprocessor();

  /// Reads the header of an image file, draws all random numbers, and returns the output's size.
  /// The bytes must stay valid until `write` returns. A plan that is never written costs nothing.
  Size plan(std::span<const std::byte> encoded, Random& random);
  Size plan(const Pixels& pixels, Random& random);

  /// Decodes the planned image, as far as the recipe needs it, and fills `destination` as
  /// `Recipe::output` describes. Values need no more than their own alignment. After an error the
  /// destination's content is unspecified.
  ///
  /// Throws std::logic_error unless there is a plan, not yet written, for exactly that many bytes.
  void write(std::span<std::byte> destination);

  /// Describes the image last planned, without its bytes. `warning` is complete after `write`.
  /// All is empty for raw pixels, and when no header has been read.
  ImageFacts facts() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace stoker::image
