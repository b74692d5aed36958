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
/// It owns its decoders and scratch memory, and is used by one thread at a time. The output depends
/// on the image, the recipe and the random numbers alone: not on the thread, the destination's
/// address or earlier images. A bad image is a DataError without a location, from either step,
/// after which the next image can be planned. Nothing is ever printed.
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
