#include "stoker/pipeline/image/detail/renderer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "stoker/pipeline/image/kernels/copy.h"
#include "stoker/pipeline/image/kernels/resample.h"
#include "stoker/pipeline/image/kernels/store.h"

namespace stoker::image::detail {
namespace {

// A region with more bytes than this is resized in strips of about half as many, as it is decoded.
constexpr std::ptrdiff_t largest_whole = std::ptrdiff_t{2} << 20U;

/// Most stretches of a mask's row have one value, which a comparison finds faster than a copy goes.
void pick_columns(const std::uint8_t* row, std::span<const int> columns, std::uint8_t* out) {
  constexpr std::size_t stretch = 64;
  for (std::size_t done = 0; done < columns.size(); done += stretch) {
    const std::span<const int> some =
        columns.subspan(done, std::min(stretch, columns.size() - done));
    const auto [first, last] = std::minmax(some.front(), some.back());
    if (std::equal(row + first, row + last, row + first + 1)) {
      std::fill_n(out + done, some.size(), row[first]);
    } else {
      std::ranges::transform(some, out + done, [row](int column) { return row[column]; });
    }
  }
}

/// The most source rows that `count` outputs in a row need.
int tallest_band(const Taps& rows, int count) {
  int tallest = 0;
  for (int first = 0; first + count <= rows.outputs(); ++first)
    tallest = std::max(tallest, std::abs(rows.start(first + count - 1) - rows.start(first)));
  return tallest + rows.run();
}

}  // namespace

void Renderer::render(Source& source, const Pass& pass, const Canvas& canvas) {
  if (!pass.is_padded()) {
    draw(source, pass, canvas);
    return;
  }
  pad(pass, canvas);
  if (pass.is_blank()) return;
  draw(source, pass, canvas.from(pass.rows.start(), pass.columns.start()));
}

void Renderer::pad(const Pass& pass, const Canvas& canvas) const {
  std::array<float, 3> colour{};
  for (std::size_t c = 0; c < colour.size(); ++c) {
    const float level =
        channels_ == 1 ? grey_of(pass.fill[0], pass.fill[1], pass.fill[2]) : pass.fill[c];
    colour[c] = (level * canvas.affine.scale[c]) + canvas.affine.bias[c];
  }
  const Size size = pass.size();
  constexpr std::ptrdiff_t cheaper_whole = std::ptrdiff_t{64} * 64;
  if (pass.is_blank() || (area(size) <= cheaper_whole && !canvas.streamed)) {
    fill(canvas, {.size = size}, colour);
    return;
  }
  const int top = pass.rows.start();
  const int bottom = top + pass.rows.count;
  const int right = pass.columns.start() + pass.columns.count;
  for (const Region& side :
       {Region{0, 0, {top, size.width}}, Region{top, 0, {pass.rows.count, pass.columns.start()}},
        Region{top, right, {pass.rows.count, size.width - right}},
        Region{bottom, 0, {size.height - bottom, size.width}}}) {
    if (area(side.size) > 0) fill(canvas, side, colour);
  }
}

/// The nearest pixels of one channel, as a mask wants them.
void Renderer::pick(const View& pixels, const Taps& rows, const Canvas& canvas) const {
  auto* out = reinterpret_cast<std::uint8_t*>(canvas.data);
  const std::span<const int> columns = columns_.starts();
  const std::ptrdiff_t stride = canvas.stride;
  for (int before = -1; const int row : rows.starts()) {
    const std::uint8_t* const from = pixels.row(row);
    if (std::exchange(before, row) == row) {
      std::copy_n(out - stride, columns.size(), out);
    } else {
      pick_columns(from, columns, out);
    }
    out += stride;
  }
}

void Renderer::draw(Source& source, const Pass& pass, const Canvas& canvas) {
  if (!pass.is_resized()) {
    const Region region{pass.rows.offset + pass.rows.first,
                        pass.columns.offset + pass.columns.first,
                        {pass.rows.count, pass.columns.count}};
    View pixels = read(source, region);
    if (pass.rows.mirrored) {
      pixels.data = pixels.row(pixels.size.height - 1);
      pixels.stride = -pixels.stride;
    }
    copy(pixels, pass.columns.mirrored, canvas, floats_);
    return;
  }
  const int shrunk = source.shrink(
      std::min(pass.rows.length / pass.rows.scaled, pass.columns.length / pass.columns.scaled));
  rows_.compute(pass.rows, pass.filter, shrunk);
  columns_.compute(pass.columns, pass.filter, shrunk);
  const Region region{rows_.source_start(),
                      columns_.source_start(),
                      {rows_.source_length(), columns_.source_length()}};
  const Size halfway{region.size.height, columns_.outputs()};
  if (pass.filter == Filter::bicubic && area(halfway) <= usual_max_pixels) {
    // Pillow resizes across, clamps, and then resizes down. At sharp edges, where a filter
    // overshoots, one step would differ from that by many levels.
    std::uint8_t* const bytes = halfway_.room_for(area(halfway) * channels_);
    unchanged_.keep(halfway.height);
    resize(source, region, unchanged_, pass.filter,
           Canvas::of(bytes, halfway, channels_, Layout::channels_first));
    resample_rows({bytes, halfway, channels_}, rows_, canvas, floats_);
  } else {
    resize(source, region, rows_, pass.filter, canvas);
  }
}

void Renderer::resize(Source& source, const Region& region, const Taps& rows, Filter filter,
                      const Canvas& canvas) {
  const bool picks = filter == Filter::nearest && channels_ == 1 && canvas.dtype == DType::uint8 &&
                     canvas.affine == Affine{};
  const auto write = [&](const View& pixels, const Taps& taps, const Canvas& place) {
    picks ? pick(pixels, taps, place) : resample(pixels, taps, columns_, place, floats_);
  };
  const std::ptrdiff_t bytes = area(region.size) * channels_;
  const int outputs = rows.outputs();
  const auto band = static_cast<int>(
      std::max<std::ptrdiff_t>(outputs * (largest_whole / 2) / bytes, std::min(outputs, 4)));
  if (bytes <= largest_whole ||
      !window_.start(source, region, channels_, tallest_band(rows, band))) {
    write(read(source, region), rows, canvas);
    return;
  }
  const bool is_upside_down = rows.start(0) > rows.start(outputs - 1);
  for (int done = 0; done < outputs; done += band) {
    const int count = std::min(band, outputs - done);
    const int first = is_upside_down ? outputs - done - count : done;
    band_.take_part(rows, first, count);
    write(window_.rows(band_.source_start(), band_.source_length()), band_, canvas.from(first, 0));
  }
}

View Renderer::read(Source& source, const Region& region) {
  View view = source.read(region, channels_);
  if (view.channels != channels_) {
    std::uint8_t* const pixels = converted_.room_for(area(view.size) * channels_);
    copy_as(view, channels_, pixels);
    view = View::dense(pixels, view.size, channels_);
  }
  return view;  // With one return it is not copied, which would stall on small images.
}

}  // namespace stoker::image::detail
