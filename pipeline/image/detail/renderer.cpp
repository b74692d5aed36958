#include "stoker/pipeline/image/detail/renderer.h"

#include <algorithm>

#include "stoker/pipeline/image/kernels/copy.h"
#include "stoker/pipeline/image/kernels/resample.h"
#include "stoker/pipeline/image/kernels/store.h"

namespace stoker::image::detail {
namespace {

void convert_row(const std::uint8_t* from, int from_channels, std::uint8_t* to, int to_channels,
                 int width) {
  for (int x = 0; x < width; ++x, from += from_channels, to += to_channels) {
    if (from_channels == 1) {
      std::fill_n(to, 3, from[0]);
    } else if (to_channels == 3) {
      std::copy_n(from, 3, to);
    } else {
      *to = grey_of(from[0], from[1], from[2]);
    }
  }
}

}  // namespace

void Renderer::render(Source& source, const Pass& pass, const Canvas& canvas) {
  if (!pass.is_padded()) {
    draw(source, pass, canvas);
    return;
  }
  fill(canvas, {.size = pass.size()}, canvas.affine.bias);
  if (pass.is_blank()) return;
  Canvas inside = canvas.from(pass.rows.start(), pass.columns.start());
  inside.streamed = false;
  draw(source, pass, inside);
}

void Renderer::draw(Source& source, const Pass& pass, const Canvas& canvas) {
  if (!pass.is_resized()) {
    const Region region{pass.rows.offset + pass.rows.first,
                        pass.columns.offset + pass.columns.first,
                        {pass.rows.count, pass.columns.count}};
    copy(read(source, region), pass.columns.mirrored, canvas, floats_);
    return;
  }
  const int shrunk = source.shrink(
      std::min(pass.rows.length / pass.rows.scaled, pass.columns.length / pass.columns.scaled));
  rows_.compute(pass.rows, pass.filter, shrunk);
  columns_.compute(pass.columns, pass.filter, shrunk);
  const Region region{rows_.source_start(),
                      columns_.source_start(),
                      {rows_.source_length(), columns_.source_length()}};
  const View pixels = read(source, region);
  const Size halfway{pixels.size.height, columns_.outputs()};
  if (pass.filter == Filter::bicubic && area(halfway) <= usual_max_pixels) {
    resample_in_two_steps(pixels, halfway, canvas);
  } else {
    resample(pixels, rows_, columns_, canvas, floats_);
  }
}

/// Pillow resizes across, clamps, and then resizes down. At sharp edges, where a filter overshoots,
/// one step would differ from that by many levels.
void Renderer::resample_in_two_steps(const View& pixels, Size halfway, const Canvas& canvas) {
  std::uint8_t* const bytes = halfway_.room_for(area(halfway) * channels_);
  unchanged_.keep(halfway.height);
  resample(pixels, unchanged_, columns_,
           Canvas::of(bytes, halfway, channels_, Layout::channels_last), floats_);
  unchanged_.keep(halfway.width);
  resample(View::dense(bytes, halfway, channels_), rows_, unchanged_, canvas, floats_);
}

View Renderer::read(Source& source, const Region& region) {
  View view = source.read(region, channels_);
  if (view.channels != channels_) {
    std::uint8_t* const pixels = converted_.room_for(area(view.size) * channels_);
    const View converted = View::dense(pixels, view.size, channels_);
    for (int y = 0; y < view.size.height; ++y) {
      convert_row(view.row(y), view.channels, pixels + (y * converted.stride), channels_,
                  view.size.width);
    }
    view = converted;
  }
  return view;  // With one return it is not copied, which would stall on small images.
}

}  // namespace stoker::image::detail
