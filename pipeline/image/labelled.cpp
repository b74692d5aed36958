#include "stoker/pipeline/image/labelled.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/example.h"
#include "stoker/pipeline/formats/npy_images.h"
#include "stoker/pipeline/formats/webdataset.h"
#include "stoker/pipeline/image/detail/image_field.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/image/detail/raw_layout.h"
#include "stoker/runtime/error.h"

namespace stoker::image {
namespace {

constexpr std::array<std::string_view, 6> keys{"image/encoded", "image/class/label",
                                               "image/format",  "image/height",
                                               "image/width",   "image/channels"};

// With `stated_channels` at 0, any usual number will do. The result has none if the bytes do not
// fit.
Pixels raw_pixels(std::span<const std::byte> bytes, std::int64_t height, std::int64_t width,
                  std::int64_t stated_channels) {
  const bool sane = height > 0 && width > 0 && height <= INT32_MAX && width <= INT32_MAX;
  for (const int channels : {1, 3, 4}) {
    if (stated_channels != 0 && stated_channels != channels) continue;
    if (sane && height * width <= INT32_MAX && height * width * channels == std::ssize(bytes)) {
      return {bytes, static_cast<int>(height), static_cast<int>(width), channels};
    }
  }
  return {bytes};
}

Pixels square_pixels(std::span<const std::byte> bytes, std::int64_t stated_channels) {
  for (const int channels : {1, 3, 4}) {
    if (stated_channels == 0 ? channels == 4 : stated_channels != channels) continue;
    const auto side = std::llround(std::sqrt(static_cast<double>(bytes.size()) / channels));
    if (const Pixels pixels = raw_pixels(bytes, side, side, channels); pixels.channels != 0)
      return pixels;
  }
  throw DataError(fmt::format(
      "{} raw bytes are no square image of uint8 with {} channels, and image/height or image/width "
      "is missing",
      bytes.size(), stated_channels == 0 ? "1 or 3" : std::to_string(stated_channels)));
}

// Grey float32 pixels have the size of RGBA. Read as floats, real RGBA has values far beyond a
// pixel's, since its alpha is their exponent. Bytes that are all equal tell nothing.
bool holds_floats(std::span<const std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, &bytes[at], sizeof(value));
    const bool plausible = value == 0 || (std::abs(value) > 1e-12F && std::abs(value) < 65536);
    if (!plausible) return false;
  }
  return std::ranges::adjacent_find(bytes, std::not_equal_to()) != bytes.end();
}

[[noreturn]] void refuse_raw(std::size_t bytes, std::int64_t height, std::int64_t width,
                             std::int64_t stated_channels) {
  throw DataError(fmt::format(
      "{} raw bytes are no image of {} x {} with {} channels of uint8. Store the pixels as uint8 "
      "with 1, 3 or 4 channels, or read the bytes as they are with --features=image/encoded:bytes",
      bytes, height, width, stated_channels == 0 ? "1, 3 or 4" : std::to_string(stated_channels)));
}

LabelledImage from_example(const Record& record) {
  const Example example(record.bytes.text());
  std::array<std::optional<Feature>, keys.size()> found;
  example.find(keys, found);
  const auto& [encoded, label, format, height, width, channels] = found;
  const auto bytes =
      std::as_bytes(std::span((encoded ? *encoded : example.at(keys[0])).as_bytes()));
  LabelledImage image{{bytes}, (label ? *label : example.at(keys[1])).as_int64()};

  const std::string_view name = format ? format->as_bytes() : "";
  const bool said_raw = name == "raw" || name == "RAW";
  if (!said_raw && (format || is_image(bytes))) return image;
  const std::int64_t stated = channels ? channels->as_int64() : 0;
  if (!height || !width) {
    if (said_raw) image.pixels = square_pixels(bytes, stated);
    return image;
  }
  const std::int64_t rows = height->as_int64();
  const std::int64_t columns = width->as_int64();
  image.pixels = raw_pixels(bytes, rows, columns, stated);
  if (image.pixels.channels == 0 &&
      (said_raw || raw_pixels(bytes, rows, columns, 0).channels != 0)) {
    refuse_raw(bytes.size(), rows, columns, stated);
  }
  if (stated == 0 && image.pixels.channels == 4 && holds_floats(bytes)) {
    throw DataError(
        "the raw pixels look like float32, and must be uint8. Store them so, or set "
        "image/channels to 4 if they really are RGBA");
  }
  return image;
}

LabelledImage from_files(const Record& record) {
  constexpr auto names =
      std::to_array<std::string_view>({"cls", "jpg", "jpeg", "png", "webp", "bmp", "gif", "tif",
                                       "tiff", "ppm", "pgm", "pbm", "pnm"});
  const Example sample(record.bytes.text());
  std::array<std::optional<Feature>, names.size()> found;
  sample.find(names, found);
  const auto* image = std::find_if(found.begin() + 1, found.end(),
                                   [](const auto& file) { return file.has_value(); });
  if (image == found.end()) stoker::detail::throw_missing_file(sample, "image");
  if (!found[0]) stoker::detail::throw_missing_file(sample, ".cls");
  return {{std::as_bytes(std::span((*image)->as_bytes()))},
          stoker::detail::number_in_file<std::int64_t>(*found[0])};
}

// Writes the rows of one job after another.
class LabelledWriter {
 public:
  LabelledWriter(const Recipe& recipe, const DataInfo& data, const LabelledOptions& options,
                 detail::ImageLoader load)
      : preprocessor_(recipe, options.channels),
        output_(recipe.output(options.channels)),
        layout_(data),
        options_(options),
        load_(std::move(load)) {}

  void write(const Record& record, Row& row, Context& context) {
    Random& random = context.random();
    const LabelledImage image = load_ ? load_(record, context.identity()) : layout_.read(record);
    row.field<std::int64_t>(1)[0] = detail::checked_label(image.label, options_);
    const Size size = image.pixels.channels == 0 ? preprocessor_.plan(image.pixels.bytes, random)
                                                 : preprocessor_.plan(image.pixels, random);
    detail::write_image(preprocessor_, output_, size, row, 0);
  }

 private:
  Preprocessor preprocessor_;
  Output output_;
  detail::RawLayout layout_;
  LabelledOptions options_;
  detail::ImageLoader load_;
};

class LabelledImages final : public detail::LabelledTransform {
 public:
  LabelledImages(Recipe recipe, const LabelledOptions& options)
      : recipe_(std::move(recipe)), options_(options) {}

  std::vector<Field> fields(const DataInfo& data) const override {
    detail::check_has_images(data);
    if (data.encoding == Encoding::pixels && data.shape.size() != 3) {
      throw ConfigError("raw pixels need a shape of height, width and channels");
    }
    return {detail::image_field(recipe_.output(resolved(data).channels)),
            {"label", DType::int64, {}}};
  }

  RowWriter writer(const DataInfo& data) const override { return writer_from(data, nullptr); }

  const Recipe& recipe() const override { return recipe_; }
  int channels(const DataInfo& data) const override { return resolved(data).channels; }

  RowWriter writer_from(const DataInfo& data, detail::ImageLoader load) const override {
    return std::bind_front(
        &LabelledWriter::write,
        std::make_shared<LabelledWriter>(recipe_, data, resolved(data), std::move(load)));
  }

 private:
  LabelledOptions resolved(const DataInfo& data) const {
    LabelledOptions options = options_;
    if (options.channels == 0)
      options.channels = recipe_.keeps_grey() && detail::is_raw_grey(data) ? 1 : 3;
    if (options.num_classes == 0 && data.classes.value_or(0) > 0) {
      options.num_classes = *data.classes - options.labels_offset;
      if (options.num_classes <= 0) {
        throw ConfigError(fmt::format("labels_offset={} leaves none of the data's {} classes",
                                      options.labels_offset, *data.classes));
      }
    }
    return options;
  }

  Recipe recipe_;
  LabelledOptions options_;
};

}  // namespace

std::shared_ptr<const Transform> labelled(Recipe recipe, const LabelledOptions& options) {
  if (options.num_classes < 0) throw ConfigError("num_classes cannot be negative");
  return std::make_shared<LabelledImages>(std::move(recipe), options);
}

LabelledImage labelled_image(const Record& record, const DataInfo& data) {
  if (data.encoding == Encoding::example) return from_example(record);
  if (data.encoding == Encoding::webdataset) return from_files(record);
  detail::check_has_images(data);
  LabelledImage image{{record.bytes.span()}, record.label};
  if (data.encoding == Encoding::pixels) {
    image.pixels.height = static_cast<int>(data.shape.at(0));
    image.pixels.width = static_cast<int>(data.shape.at(1));
    image.pixels.channels = static_cast<int>(data.shape.at(2));
  }
  return image;
}

void detail::check_has_images(const DataInfo& data) {
  if (data.encoding == Encoding::lc0) {
    throw ConfigError("the data is Lc0 chunks, which hold chess positions and no labelled images");
  }
  if (data.encoding == Encoding::text)
    throw ConfigError("the data is lines of text, and no labelled images");
  if (data.encoding == Encoding::arrays) {
    throw ConfigError("the data is no labelled images: " +
                      stoker::detail::why_not_labelled_images(data.fields));
  }
}

std::int64_t detail::checked_label(std::int64_t stored, const LabelledOptions& options) {
  std::int64_t label = 0;
  const bool wrapped = __builtin_sub_overflow(stored, options.labels_offset, &label);
  const std::int64_t classes = options.num_classes;
  if (!wrapped && label >= 0 && (classes == 0 || label < classes)) return label;
  std::string message = fmt::format("the label {} is out of range: ", stored);
  if (options.labels_offset != 0) {
    message += fmt::format("less labels_offset={} it is {}, and ", options.labels_offset, label);
  }
  message += classes == 0
                 ? "labels start at 0."
                 : fmt::format("{} classes have the labels 0 to {}.", classes, classes - 1);
  if (label == classes) message += " If the data counts from 1, set labels_offset=1.";
  throw DataError(message);
}

std::optional<LabelledImage> detail::first_labelled_image(const DataInfo& data) {
  for (const Record& record : data.samples) {
    try {
      return labelled_image(record, data);
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a pipeline reports it in order.
    }
  }
  return std::nullopt;
}

bool detail::is_raw_grey(const DataInfo& data) {
  if (data.encoding == Encoding::pixels) return data.shape.at(2) == 1;
  const std::optional<LabelledImage> first = first_labelled_image(data);
  return first && first->pixels.channels == 1;
}

}  // namespace stoker::image
