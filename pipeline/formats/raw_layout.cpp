#include "stoker/pipeline/formats/raw_layout.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

// For a few dozen bytes, where a call of memcmp costs more than the comparing does.
bool are_same(const char* a, const char* b, std::size_t size) noexcept {
  constexpr std::size_t step = 16;
  if (size < step) return std::equal(a, a + size, b, std::equal_to());
  for (std::size_t at = 0; at + step < size; at += step) {
    if (std::memcmp(a + at, b + at, step) != 0) return false;
  }
  return std::memcmp(a + size - step, b + size - step, step) == 0;
}

}  // namespace

std::optional<RawLayout> RawLayout::learn(const Record& model, std::string_view label_key,
                                          FieldReader& parser) {
  // This follows the key where the value is a list of one number of one byte.
  constexpr std::string_view before_label = "\x12\x05\x1a\x03\x0a\x01";
  const std::string_view bytes = model.bytes.text();
  try {
    std::array<Value, 2> values;
    const auto& [image, label] = values;
    parser.read(model, values);
    if (image.shape.empty() || !label.found) return std::nullopt;
    const std::int64_t first_label = label_in(label);
    const auto key_end =
        static_cast<std::size_t>(Example(bytes).at(label_key).name().end() - bytes.begin());
    if (!bytes.substr(key_end).starts_with(before_label)) return std::nullopt;

    RawLayout layout;
    layout.model_ = bytes;
    std::ranges::copy(image.shape, layout.shape_.begin());
    layout.pixels_at_ = static_cast<std::size_t>(image.bytes.data() - model.bytes.data());
    layout.pixels_end_ = layout.pixels_at_ + image.bytes.size();
    layout.label_at_ = key_end + before_label.size();
    if (layout.label_at_ >= bytes.size()) return std::nullopt;

    const Record changed{Buffer::copy_of(bytes)};
    changed.bytes.data()[layout.label_at_] ^= std::byte{1};
    parser.read(changed, values);
    if (label.found && label_in(label) == (first_label ^ 1)) return layout;
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a pipeline reports it in order.
  }
  return std::nullopt;
}

bool RawLayout::fits(std::string_view bytes) const noexcept {
  if (bytes.size() != model_.size() || static_cast<unsigned char>(bytes[label_at_]) >= 0x80)
    return false;
  const auto same = [&](std::size_t from, std::size_t to) {
    return are_same(bytes.data() + from, model_.data() + from, to - from);
  };
  return label_at_ < pixels_at_ ? same(0, label_at_) && same(label_at_ + 1, pixels_at_) &&
                                      same(pixels_end_, bytes.size())
                                : same(0, pixels_at_) && same(pixels_end_, label_at_) &&
                                      same(label_at_ + 1, bytes.size());
}

bool RawLayout::read(const Record& record, std::span<Value> values) noexcept {
  const std::string_view bytes = record.bytes.text();
  if (!fits(bytes)) return false;
  label_ = static_cast<unsigned char>(bytes[label_at_]);
  // Whole values would be built on the stack and then copied, which stalls the processor.
  for (Value& value : values.first(2)) {
    value.found = true;
    value.is_sequence = false;
    value.strings = {};
    value.steps = {};
  }
  values[0].dtype = DType::uint8;
  values[0].bytes = record.bytes.span().subspan(pixels_at_, pixels_end_ - pixels_at_);
  values[0].shape = shape_;
  values[1].dtype = DType::int64;
  values[1].bytes = std::as_bytes(std::span(&label_, 1));
  values[1].shape = {};
  return true;
}

}  // namespace stoker::detail
