#include "stoker/pipeline/formats/npy_writer.h"

#include <algorithm>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "stoker/pipeline/core/float16.h"
#include "stoker/pipeline/core/padding.h"
#include "stoker/pipeline/io/file.h"

namespace stoker::detail {
namespace {

// Its size depends only on the number of axes, so that it can be filled in last.
std::string header(DType dtype, const Shape& shape) {
  const std::string_view name = to_string(dtype == DType::string ? DType::uint8 : dtype);
  std::string axes;
  for (const std::int64_t length : shape) axes += fmt::format("{}, ", length);
  const std::string text =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  size_of(dtype) == 1 ? '|' : '<', name[0], size_of(dtype), axes);
  constexpr std::string_view magic("\x93NUMPY\x01\x00", 8);
  const std::size_t length = (80 + 21 * shape.size() + 63) / 64 * 64 - magic.size() - 2;
  return fmt::format("{}{}{}{:<{}}\n", magic, static_cast<char>(length % 256),
                     static_cast<char>(length / 256), text, length - 1);
}

std::span<const std::int64_t> row_of(const Shape& shape) {
  return std::span(shape).subspan(1);
}

Buffer widened(const Array& bfloats) {
  const auto* const from = reinterpret_cast<const std::uint16_t*>(bfloats.data());
  Buffer floats(2 * bfloats.size_bytes());
  std::transform(from, from + bfloats.size_bytes() / 2, reinterpret_cast<float*>(floats.data()),
                 from_bfloat16);
  return floats;
}

}  // namespace

NpyWriter::NpyWriter(const std::filesystem::path& path, DType dtype, const Shape& row_shape,
                     double pad)
    : pad_(pad),
      path_(path),
      file_(path),
      given_(dtype),
      dtype_(dtype == DType::bfloat16 ? DType::float32 : dtype),
      shape_{0} {
  for (const std::int64_t length : row_shape) shape_.push_back(std::max<std::int64_t>(length, 0));
  file_.write(header(dtype_, shape_));
}

void NpyWriter::append(const Array& array) {
  const Shape& shape = array.shape();
  if (array.dtype() != given_) throw_wrong_dtype(array.dtype(), given_);
  if (shape.size() != shape_.size()) throw ConfigError("the arrays differ in their number of axes");
  if (shape[0] == 0) return;
  const Buffer values = widens() ? widened(array) : array.buffer();
  file_.write(values.span());
  shape_[0] += shape[0];
  for (std::size_t axis = 1; axis < shape.size(); ++axis) {
    shape_[axis] = std::max(shape_[axis], shape[axis]);
  }
  if (!parts_.empty() && std::ranges::equal(row_of(parts_.back()), row_of(shape))) {
    parts_.back()[0] += shape[0];
  } else {
    parts_.push_back(shape);
  }
}

void NpyWriter::commit() {
  if (!parts_.empty() && parts_[0] != shape_) {
    commit_padded();
    return;
  }
  file_.overwrite(0, header(dtype_, shape_));
  file_.commit();
}

void NpyWriter::commit_padded() {
  const std::filesystem::path spooled = file_.temporary_path();
  const File source({spooled, std::filesystem::file_size(spooled)});
  AtomicFile padded(path_);
  const std::string head = header(dtype_, shape_);
  padded.write(head);
  std::uint64_t offset = head.size();
  const PadValue pad(dtype_, pad_);
  const Buffer to(element_count(row_of(shape_)) * size_of(dtype_));
  for (const Shape& part : parts_) {
    const Buffer from(element_count(row_of(part)) * size_of(dtype_));
    for (std::int64_t row = 0; row < part[0]; ++row, offset += from.size()) {
      source.read(offset, from.span());
      copy_padded(from.span(), row_of(part), to.span(), row_of(shape_), pad.bytes());
      padded.write(to.span());
    }
  }
  padded.commit();
}

}  // namespace stoker::detail
