#include "stoker/pipeline/image/codecs/baseline_rows.h"

#include <algorithm>
#include <span>

#include "stoker/pipeline/image/kernels/jpeg_pixels.h"

namespace stoker::image::detail {

bool BaselineRows::suits(const jpeg_decompress_struct& jpeg) {
  if (jpeg.scale_denom != 1 || jpeg.dct_method != JDCT_ISLOW || !has_jpeg_kernels()) return false;
  if (jpeg.num_components == 1) return jpeg.jpeg_color_space == JCS_GRAYSCALE;
  if (jpeg.num_components != 3 || jpeg.jpeg_color_space != JCS_YCbCr) return false;
  const jpeg_component_info& luma = jpeg.comp_info[0];
  // Below three chroma samples, libjpeg doubles them by another method.
  return luma.h_samp_factor <= 2 && luma.v_samp_factor <= luma.h_samp_factor &&
         jpeg.blocks_in_MCU == (luma.h_samp_factor * luma.v_samp_factor) + 2 &&
         jpeg.comp_info[1].downsampled_width > 2 && jpeg.cur_comp_info[0] == &luma &&
         jpeg.cur_comp_info[1] == &jpeg.comp_info[1] && jpeg.cur_comp_info[2] == &jpeg.comp_info[2];
}

void BaselineRows::start(const jpeg_decompress_struct& jpeg, HuffmanScan& scan,
                         const Region& region) {
  scan_ = &scan;
  region_ = region;
  channels_ = jpeg.output_components;
  components_ = jpeg.num_components;
  has_colour_ = components_ == 3 && channels_ == 3;
  luma_blocks_ = {jpeg.comp_info[0].MCU_height, jpeg.comp_info[0].MCU_width};
  const jpeg_component_info& chroma = jpeg.comp_info[components_ - 1];
  chroma_size_ = {static_cast<int>(chroma.downsampled_height),
                  static_cast<int>(chroma.downsampled_width)};
  mcus_down_ = static_cast<int>(jpeg.MCU_rows_in_scan);
  mcu_rows_at_once_ = components_ == 1 ? jpeg.max_v_samp_factor : 1;
  mcus_across_ = static_cast<int>(jpeg.MCUs_per_row);

  const int mcu_width = DCTSIZE * luma_blocks_.width;
  const int margin = luma_blocks_.width - 1;  // For the neighbours of doubled chroma.
  first_column_ = std::max(region.left - margin, 0) / mcu_width;
  const int last_column = (region.left + region.size.width - 1 + margin) / mcu_width;
  columns_ = std::min(last_column + 1, mcus_across_) - first_column_;
  next_mcu_row_ =
      std::min(region.top / luma_blocks_.height, other_chroma_row(region.top)) / DCTSIZE;
  lay_out(jpeg);
}

void BaselineRows::lay_out(const jpeg_decompress_struct& jpeg) {
  const std::span planes(planes_.data(), components_);
  std::ptrdiff_t all_tiles = 0;
  std::ptrdiff_t all_samples = 0;
  for (const jpeg_component_info* component = jpeg.comp_info; Plane& plane : planes) {
    plane.blocks = {component->MCU_height, component->MCU_width};
    plane.tiles_across = ((columns_ * plane.blocks.width * DCTSIZE) + tile_width - 1) / tile_width;
    plane.stride = (plane.tiles_across * tile_width) + (2 * jpeg_slack);
    std::ranges::copy(component++->quant_table->quantval, plane.quantisation.begin());
    all_tiles += std::ptrdiff_t{plane.tiles_across} * plane.blocks.height * tile_size;
    all_samples += plane.stride * 2 * DCTSIZE * plane.blocks.height;
  }
  const std::ptrdiff_t doubled_size = planes[0].stride;
  std::int16_t* tiles = tiles_.room_for(all_tiles);
  std::uint8_t* samples = samples_.room_for(all_samples + (2 * doubled_size) + jpeg_slack);
  std::fill_n(tiles, all_tiles, 0);

  auto* place = places_.data();
  for (Plane& plane : planes) {
    plane.tiles = tiles;
    plane.samples = samples + jpeg_slack;
    samples += plane.stride * 2 * DCTSIZE * plane.blocks.height;
    const auto across = static_cast<unsigned>(plane.blocks.width);
    for (int y = 0; y < plane.blocks.height; ++y) {
      for (unsigned x = 0; x < across; ++x) *place++ = {tiles, x, across};
      tiles += std::ptrdiff_t{plane.tiles_across} * tile_size;
    }
  }
  doubled_ = {samples, samples + doubled_size};
}

/// The second nearest where chroma is doubled in height, and otherwise the nearest.
int BaselineRows::other_chroma_row(int row) const noexcept {
  if (luma_blocks_.height == 1 || !has_colour_) return row / luma_blocks_.height;
  return std::clamp((row / 2) + (row % 2 == 0 ? -1 : 1), 0, chroma_size_.height - 1);
}

// It makes rows in pairs where chroma is doubled in height, and reads a grey file's rows of blocks
// in the groups that its sampling factor gives.
unsigned BaselineRows::mcus_up_to(unsigned bottom) const noexcept {
  const int last = static_cast<int>(bottom) - 1;
  const int last_of_pair = last - (last % luma_blocks_.height) + luma_blocks_.height - 1;
  const int last_mcu_row = other_chroma_row(last_of_pair) / DCTSIZE;
  return std::min(((last_mcu_row / mcu_rows_at_once_) + 1) * mcu_rows_at_once_, mcus_down_) *
         mcus_across_;
}

bool BaselineRows::transform(const Plane& plane) const {
  bool sound = true;
  for (int y = 0; y < plane.blocks.height; ++y) {
    sound &=
        inverse_dct(plane.tiles + (std::ptrdiff_t{y} * plane.tiles_across * tile_size),
                    plane.tiles_across, plane.quantisation.data(),
                    plane.row(((next_mcu_row_ * plane.blocks.height) + y) * DCTSIZE), plane.stride);
  }
  return sound;
}

/// At the image's edges, a chroma sample is its own neighbour. Elsewhere this reaches no pixel.
void BaselineRows::repeat_edges(const Plane& plane) const {
  const int width = std::min(chroma_size_.width - (first_column_ * DCTSIZE), columns_ * DCTSIZE);
  for (int y = 0; y < DCTSIZE; ++y) {
    std::uint8_t* const row = plane.row((next_mcu_row_ * DCTSIZE) + y);
    row[-1] = row[0];
    row[width] = row[width - 1];
  }
}

bool BaselineRows::decode_next() {
  if (!scan_->seek((next_mcu_row_ * mcus_across_) + first_column_) ||
      !scan_->decode(columns_, places_.data()) || !transform(planes_[0])) {
    return false;
  }
  for (const Plane& chroma : std::span(planes_).subspan(1, has_colour_ ? 2 : 0)) {
    if (!transform(chroma)) return false;
    if (luma_blocks_.width == 2) repeat_edges(chroma);
  }
  ++next_mcu_row_;
  return true;
}

bool BaselineRows::write(int row, std::uint8_t* pixels) {
  const int nearest = row / luma_blocks_.height;
  const int other = other_chroma_row(row);
  while (next_mcu_row_ <= std::max(nearest, other) / DCTSIZE) {
    if (!decode_next()) return false;
  }
  const int left = region_.left - (first_column_ * DCTSIZE * luma_blocks_.width);
  const int width = region_.size.width;
  const std::uint8_t* const luma = planes_[0].row(row) + left;
  if (channels_ == 1) {
    std::copy_n(luma, width, pixels);
    return true;
  }
  std::array<const std::uint8_t*, 2> chroma{};
  for (std::size_t i = 0; has_colour_ && i < 2; ++i) {
    const Plane& plane = planes_[i + 1];
    chroma[i] = plane.row(nearest) + (left / luma_blocks_.width);
    if (luma_blocks_.width == 1) continue;
    double_chroma(chroma[i], luma_blocks_.height == 2 ? plane.row(other) + (left / 2) : nullptr,
                  (width / 2) + 1, doubled_[i]);
    chroma[i] = doubled_[i] + (left % 2);
  }
  ycc_to_rgb(luma, chroma[0], chroma[1], width, pixels);
  return true;
}

}  // namespace stoker::image::detail
