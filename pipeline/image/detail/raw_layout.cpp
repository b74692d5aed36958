#include "stoker/pipeline/image/detail/raw_layout.h"

#include <algorithm>
#include <string_view>

#include "stoker/pipeline/formats/example.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

constexpr std::string_view label_key = "image/class/label";
// What follows the key where the value is a list of one number of one byte.
constexpr std::string_view before_label = "\x12\x05\x1a\x03\x0a\x01";

}  // namespace

RawLayout::RawLayout(const DataInfo& data) : data_(&data) {
  if (data.encoding != Encoding::example || data.samples.empty()) return;
  const std::string_view bytes = data.samples.front().bytes.text();
  try {
    const Example example(bytes);
    const LabelledImage image = labelled_image(data.samples.front(), data);
    // With no format, it is the pixels that tell whether they are raw. With four bytes each and no
    // channels, they tell whether they are floats.
    if (image.pixels.channels == 0 || !example.find("image/format")) return;
    if (image.pixels.channels == 4 && !example.find("image/channels")) return;
    const auto key_end =
        static_cast<std::size_t>(example.at(label_key).name().end() - bytes.begin());
    if (!bytes.substr(key_end).starts_with(before_label)) return;
    label_at_ = key_end + before_label.size();

    const Record changed{Buffer::copy_of(bytes)};
    if (label_at_ >= bytes.size()) return;
    changed.bytes.data()[label_at_] ^= std::byte{1};
    if (labelled_image(changed, data).label != (image.label ^ 1)) return;

    pixels_ = image.pixels;
    pixels_at_ = static_cast<std::size_t>(pixels_.bytes.data() - data.samples.front().bytes.data());
    first_ = bytes;
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a pipeline reports it in order.
  }
}

bool RawLayout::fits(std::string_view bytes) const noexcept {
  if (first_.empty() || bytes.size() != first_.size()) return false;
  if (static_cast<unsigned char>(bytes[label_at_]) >= 0x80) return false;
  const auto same = [&](std::size_t from, std::size_t to) {
    return std::equal(bytes.data() + from, bytes.data() + to, first_.data() + from);
  };
  const std::size_t pixels_end = pixels_at_ + pixels_.bytes.size();
  return label_at_ < pixels_at_ ? same(0, label_at_) && same(label_at_ + 1, pixels_at_) &&
                                      same(pixels_end, bytes.size())
                                : same(0, pixels_at_) && same(pixels_end, label_at_) &&
                                      same(label_at_ + 1, bytes.size());
}

LabelledImage RawLayout::read(const Record& record) const {
  const std::string_view bytes = record.bytes.text();
  if (!fits(bytes)) return labelled_image(record, *data_);
  return {{record.bytes.span().subspan(pixels_at_, pixels_.bytes.size()), pixels_.height,
           pixels_.width, pixels_.channels},
          static_cast<unsigned char>(bytes[label_at_])};
}

}  // namespace stoker::image::detail
