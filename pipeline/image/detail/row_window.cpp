#include "stoker/pipeline/image/detail/row_window.h"

#include <algorithm>
#include <cstring>

namespace stoker::image::detail {

void copy_as(const View& pixels, int channels, std::uint8_t* rows) {
  for (int y = 0; y < pixels.size.height; ++y) {
    const std::uint8_t* from = pixels.row(y);
    if (pixels.channels == channels) {
      rows = std::copy_n(from, pixels.size.width * channels, rows);
      continue;
    }
    for (int x = 0; x < pixels.size.width; ++x, from += pixels.channels, rows += channels) {
      if (pixels.channels == 1) {
        std::fill_n(rows, 3, from[0]);
      } else if (channels == 3) {
        std::copy_n(from, 3, rows);
      } else {
        *rows = grey_of(from[0], from[1], from[2]);
      }
    }
  }
}

bool RowWindow::start(Source& source, const Region& region, int channels, int most_rows) {
  if (!source.begin_strips(region, channels)) return false;
  source_ = &source;
  width_ = region.size.width;
  channels_ = channels;
  pixels_ = memory_.room_for(area({most_rows, width_}) * channels);
  first_ = end_ = 0;
  return true;
}

View RowWindow::rows(int first, int count) {
  constexpr int strip = 8;  // The source has it in memory of its own, which so stays in the cache.
  const std::ptrdiff_t stride = std::ptrdiff_t{width_} * channels_;
  if (first < end_)
    std::memmove(pixels_, pixels_ + ((first - first_) * stride), (end_ - first) * stride);
  first_ = first;
  while (end_ < first + count) {
    const bool is_wanted = end_ >= first;
    const int rows = std::min(strip, (is_wanted ? first + count : first) - end_);
    const View decoded = source_->next_strip(rows);
    if (is_wanted) copy_as(decoded, channels_, pixels_ + ((end_ - first) * stride));
    end_ += rows;
  }
  return View::dense(pixels_, {count, width_}, channels_);
}

}  // namespace stoker::image::detail
