#include "stoker/python/binding/decoder.h"

#include <array>
#include <filesystem>
#include <system_error>
#include <utility>

#include <nanobind/ndarray.h>

#include "stoker/pipeline/core/decoding_notes.h"
#include "stoker/pipeline/io/file.h"
#include "stoker/python/binding/value.h"
#include "stoker/runtime/machine.h"

namespace stoker::python {
namespace {

// Pillow reads a file as far as it needs to, so a larger one is left to it.
constexpr std::uintmax_t largest_file = std::uintmax_t{1} << 28U;

// A child that is forked while another thread makes the JPEG decoder's self-test would wait for
// that thread for ever. So the test is made now.
void finish_first_use() {
  constexpr std::array<unsigned char, 4> start = {0xFF, 0xD8, 0xFF, 0xE0};
  Random random{0};
  try {
    image::Preprocessor(image::none(), 3).plan(std::as_bytes(std::span(start)), random);
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): it is no whole file.
  }
}

nb::object decode_one(Decoder& decoder, nb::handle path_or_number, std::uint64_t seed) {
  const ImageSource source = image_source(path_or_number);
  const image::Output& output = decoder.output();
  std::optional<Array> image;
  const auto room = [&](image::Size size) {
    const Shape shape = output.layout == image::Layout::channels_first
                            ? Shape{output.channels, size.height, size.width}
                            : Shape{size.height, size.width, output.channels};
    return image.emplace(output.dtype, shape, Buffer(decoder.bytes_for(size))).buffer().span();
  };
  if (const Unlocked unlocked; !decoder.decode(source, seed, room)) image.reset();
  return image ? to_numpy(*image) : nb::none();
}

}  // namespace

ImageSource image_source(nb::handle path_or_number) {
  if (PyLong_Check(path_or_number.ptr())) return nb::cast<std::size_t>(path_or_number);
  return from_text(path_or_number);
}

Decoder::Decoder(image::Recipe recipe, int channels, nb::handle pixels)
    : recipe_(std::move(recipe)),
      channels_(channels),
      output_(recipe_.output(channels)),
      owner_(nb::borrow(pixels)) {
  if (pixels.is_none()) {
    finish_first_use();
    // Each worker process fills a copy of its own, so this is a small part of a pipeline's share.
    notes_ = std::make_shared<detail::DecodingNotes>();
    notes_->set_limit(detail::default_memory_budget() / 16);
    return;
  }
  const auto array = nb::cast<nb::ndarray<const std::uint8_t, nb::ndim<4>>>(pixels, false);
  pixels_ = reinterpret_cast<const std::byte*>(array.data());
  shape_.assign(array.shape_ptr(), array.shape_ptr() + 4);
  strides_.assign(array.stride_ptr(), array.stride_ptr() + 4);
}

std::size_t Decoder::bytes_for(image::Size size) const noexcept {
  return size_of(output_.dtype) * output_.channels * size.height * size.width;
}

std::size_t Decoder::stored_bytes() const noexcept {
  return shape_.empty() ? 0 : static_cast<std::size_t>(shape_[1] * shape_[2] * shape_[3]);
}

image::Pixels Decoder::pixels(std::size_t number, std::vector<std::byte>& room) const {
  if (shape_.empty() || std::cmp_greater_equal(number, shape_[0]))
    throw DataError("there is no such image");
  const std::byte* first = pixels_ + static_cast<std::int64_t>(number) * strides_[0];
  const bool is_dense = strides_[1] == shape_[2] * shape_[3] && strides_[2] == shape_[3] &&
                        (strides_[3] == 1 || shape_[3] == 1);
  if (!is_dense) {  // torchvision's CIFAR is a transposed view.
    room.resize(stored_bytes());
    const std::int64_t channels = shape_[3];
    const std::int64_t width = shape_[2];
    const std::int64_t step = strides_[2];
    for (std::int64_t c = 0; c < channels; ++c) {
      for (std::int64_t y = 0; y < shape_[1]; ++y) {
        const std::byte* from = first + y * strides_[1] + c * strides_[3];
        std::byte* to = room.data() + y * width * channels + c;
        for (std::int64_t x = 0; x < width; ++x) to[x * channels] = from[x * step];
      }
    }
    first = room.data();
  }
  return {{first, stored_bytes()},
          static_cast<int>(shape_[1]),
          static_cast<int>(shape_[2]),
          static_cast<int>(shape_[3])};
}

std::optional<image::Size> Decoder::plan(Scratch& scratch, const ImageSource& source,
                                         std::uint64_t seed) const {
  Random random{seed};
  try {
    if (const auto* number = std::get_if<std::size_t>(&source))
      return scratch.preprocessor.plan(pixels(*number, scratch.bytes), random);
    const auto& path = std::get<std::string>(source);
    std::error_code unknown;
    const std::uintmax_t bytes = std::filesystem::file_size(path, unknown);
    if (unknown || bytes > largest_file) return std::nullopt;
    if (scratch.bytes.size() < bytes) scratch.bytes.resize(bytes);
    const std::span<std::byte> file = std::span(scratch.bytes).first(bytes);
    detail::File(path, 0, bytes).read(0, file);
    const image::Size size = scratch.preprocessor.plan(file, random);
    // Pillow clips grey of 16 bits to white.
    return scratch.preprocessor.facts().bits == 8 ? std::optional(size) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool Decoder::write(Scratch& scratch, std::span<std::byte> destination) {
  if (destination.empty()) return false;
  try {
    scratch.preprocessor.write(destination);
    return true;
  } catch (const DataError&) {
    return false;
  }
}

void bind_decoder(nb::module_& module) {
  nb::class_<Decoder>(module, "Decoder")
      .def(nb::init<image::Recipe, int, nb::handle>(), nb::arg(), nb::arg(), nb::arg().none())
      .def("decode", decode_one);
}

}  // namespace stoker::python
