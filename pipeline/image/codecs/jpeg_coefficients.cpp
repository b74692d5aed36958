#include "stoker/pipeline/image/codecs/jpeg_coefficients.h"

#include <cstring>
#include <span>

namespace stoker::image::detail {

void JpegCoefficients::prepare(const jpeg_decompress_struct& jpeg) {
  const auto whole_mcus = [](std::size_t blocks, std::size_t per_mcu) {
    return (blocks + per_mcu - 1) / per_mcu * per_mcu;
  };
  std::size_t rows = 0;
  std::size_t blocks = 0;
  for (const jpeg_component_info& component : std::span(jpeg.comp_info, jpeg.num_components)) {
    const std::size_t own_rows = whole_mcus(component.height_in_blocks, component.v_samp_factor);
    rows += own_rows;
    blocks += own_rows * whole_mcus(component.width_in_blocks, component.h_samp_factor);
  }
  rows_.clear();
  rows_.reserve(rows);
  unused_blocks_ = 0;
  unused_ =
      reinterpret_cast<JBLOCKROW>(memory_.room_for(static_cast<std::ptrdiff_t>(blocks * DCTSIZE2)));
  unused_blocks_ = blocks;
}

jvirt_barray_ptr JpegCoefficients::request(std::size_t blocks_across, std::size_t rows) noexcept {
  if (blocks_across * rows > unused_blocks_ || rows > rows_.capacity() - rows_.size())
    return nullptr;
  std::memset(unused_, 0, blocks_across * rows * sizeof(JBLOCK));
  unused_blocks_ -= blocks_across * rows;
  JBLOCKROW* const first = rows_.data() + rows_.size();
  for (std::size_t y = 0; y < rows; ++y, unused_ += blocks_across) rows_.push_back(unused_);
  return reinterpret_cast<jvirt_barray_ptr>(first);
}

}  // namespace stoker::image::detail
