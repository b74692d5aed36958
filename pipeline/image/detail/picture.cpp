#include "stoker/pipeline/image/detail/picture.h"

#include <utility>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::image::detail {

void Picture::open_file(std::span<const std::byte> file) {
  opened_ = nullptr;
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(file.data()), file.size());
  Decoder& decoder = codecs_.decoder_for(bytes);
  size_ = stored_size_ = decoder.open(bytes);
  opened_ = &decoder;
  if (decoding_.palette_indices && !decoder.has_indices()) {
    throw DataError(
        fmt::format("palette_indices is set, but this {} has none. Save the mask as a PNG with a "
                    "palette, or with 8 bits of grey",
                    codecs_.format()));
  }
  source_ = &flattened(decoder);
  orientation_ = decoder.orientation();
  if (decoding_.exif_orientation || decoder.is_always_turned()) turn_upright();
}

void Picture::turn_upright() {
  if (orientation() == 1) return;
  size_ = upright_.open(*source_, size_, std::exchange(orientation_, 1));
  source_ = &upright_;
}

Source& Picture::flattened(Source& stored) {
  if (stored.depth().is_plain() || decoding_.palette_indices) return stored;
  flattening_.open(stored);
  return flattening_;
}

ImageFacts Picture::facts() const {
  if (opened_ == nullptr) return {};
  return {.format = codecs_.format(),
          .height = stored_size_.height,
          .width = stored_size_.width,
          .orientation = opened_->is_always_turned() ? 1 : opened_->orientation(),
          .warning = std::string(opened_->warning()),
          .has_alpha = opened_->depth().has_alpha,
          .bits = opened_->depth().bits};
}

}  // namespace stoker::image::detail
