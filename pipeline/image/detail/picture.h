#pragma once

#include "stoker/pipeline/image/codecs/codecs.h"
#include "stoker/pipeline/image/codecs/flattening.h"
#include "stoker/pipeline/image/codecs/raw.h"
#include "stoker/pipeline/image/codecs/upright.h"
#include "stoker/pipeline/image/preprocessor.h"

namespace stoker::image::detail {

/// One image after another, from its file or its raw pixels, as a source of plain pixels.
class Picture {
 public:
  explicit Picture(const Decoding& decoding)
      : decoding_(decoding), codecs_(decoding), flattening_(decoding) {}

  /// Reads the header of a file, which is what pixels with no channels are. The bytes must outlive
  /// the reading. Throws DataError.
  void open(const Pixels& image) { image.channels == 0 ? open_file(image.bytes) : open_raw(image); }
  void open_file(std::span<const std::byte> file);
  void open_raw(const Pixels& image) {
    opened_ = nullptr;
    size_ = raw_.open(image, decoding_.max_pixels);
    source_ = image.channels == 4 ? &flattened(raw_) : &raw_;
  }

  /// EXIF's orientation, unless that has been applied. Then it is 1.
  int orientation() const noexcept { return opened_ == nullptr ? 1 : orientation_; }
  void turn_upright();

  Source& source() const noexcept { return *source_; }
  Size size() const noexcept { return size_; }
  ImageFacts facts() const;

 private:
  Source& flattened(Source& stored);

  Decoding decoding_;
  Codecs codecs_;
  FlatteningSource flattening_;
  UprightSource upright_;
  RawSource raw_;

  const Decoder* opened_ = nullptr;
  Size stored_size_;
  int orientation_ = 1;
  Source* source_ = nullptr;
  Size size_;
};

}  // namespace stoker::image::detail
