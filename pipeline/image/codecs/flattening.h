#pragma once

#include <cstdint>

#include "stoker/pipeline/image/codecs/decoder.h"

namespace stoker::image::detail {

/// Turns an image that has an alpha channel or 16 bits into 8 bits of grey or RGB, as
/// `Decoding::background` and `Decoding::bits_in_use` say.
///
/// It throws DataError for a picture that this would leave blank. Every region of such a picture is
/// blank too, so the verdict does not depend on the crop, and only a blank region costs a look at
/// the whole image.
class FlatteningSource final : public Source {
 public:
  explicit FlatteningSource(const Decoding& decoding) : decoding_(decoding) {}

  /// `stored` outlives the call to `read`.
  void open(Source& stored) noexcept { stored_ = &stored; }

  View read(const Region& region, int channels) override;

 private:
  View flatten(const StoredPixels& image);

  Decoding decoding_;
  Source* stored_ = nullptr;
  Scratch<std::uint8_t> narrowed_;
  Scratch<std::uint8_t> blended_;
};

/// Whether these could be the pixels of a picture that its conversion has left blank. It returns
/// at the first row that shows otherwise.
bool may_be_blank(const View& pixels, const Depth& depth) noexcept;

}  // namespace stoker::image::detail
