#include "stoker/pipeline/image/labelled.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/image/cache/image_cache.h"
#include "stoker/pipeline/image/detail/image_field.h"
#include "stoker/pipeline/image/detail/kinds.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/runtime/error.h"

namespace stoker::image {
namespace {

// Writes the rows of one job after another.
class LabelledWriter {
 public:
  LabelledWriter(const Recipe& recipe, const DataInfo& data, const LabelledOptions& options,
                 detail::ImageLoader load)
      : preprocessor_(recipe, options.channels),
        output_(recipe.output(options.channels)),
        reader_(data),
        options_(options),
        load_(std::move(load)),
        draws_(!std::ranges::all_of(recipe.operations(), detail::is_fixed)) {}

  void write(const Record& record, Row& row, Context& context) {
    const LabelledImage image = load_ ? load_(record, context.identity()) : reader_.read(record);
    row.field<std::int64_t>(1)[0] = detail::checked_label(image.label, options_);
    Random& random = draws_ ? context.random() : unused_;  // Small images notice its keying.
    detail::write_image(preprocessor_, output_, image.pixels, random, row, 0);
  }

 private:
  Preprocessor preprocessor_;
  Output output_;
  detail::LabelledReader reader_;
  LabelledOptions options_;
  detail::ImageLoader load_;
  bool draws_;
  Random unused_{0};
};

class LabelledImages final : public detail::LabelledTransform {
 public:
  LabelledImages(Recipe recipe, const LabelledOptions& options)
      : recipe_(std::move(recipe)), options_(options) {}

  Schema fields(const DataInfo& data) const override {
    detail::check_has_images(data);
    return {detail::image_field(recipe_.output(resolved(data).channels)),
            {"label", DType::int64, {}, FieldRole::label}};
  }

  RowWriter writer(const DataInfo& data) const override { return writer_from(data, nullptr); }

  FieldNames reads(const DataInfo& data) const override {
    return std::vector{data.image_field, data.label_field};
  }

  std::shared_ptr<stoker::detail::CachingTransform> with_cache(
      const Cache& cache, const std::shared_ptr<const Catalog>& data) const override {
    return std::make_shared<stoker::detail::ImageCache>(cache, data,
                                                        std::make_shared<LabelledImages>(*this));
  }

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

detail::LabelledReader::LabelledReader(const DataInfo& data)
    : wanted_{data.wanted(FieldRole::image), data.wanted(FieldRole::label)},
      reader_(data.encoding->reader(data, wanted_)) {}

LabelledImage detail::LabelledReader::read(const Record& record) {
  reader_->read(record, values_);
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (!values_[i].found) throw DataError(reader_->why_missing(record, wanted_[i]));
  }
  return {pixels_of(values_[0]), label_in(values_[1])};
}

OwnedLabelledImage labelled_image(const Record& record, const DataInfo& data) {
  const auto reader = std::make_shared<detail::LabelledReader>(data);
  return {reader->read(record), reader};
}

void detail::check_has_images(const DataInfo& data) {
  if (!has_labelled_images(data)) throw ConfigError(data.encoding->why_no_labelled_images(data));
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
  if (stored == -1) message += " It stands for an image that has none, as where its cell is empty.";
  if (label == classes) message += " If the data counts from 1, set labels_offset=1.";
  throw DataError(message);
}

std::optional<OwnedLabelledImage> detail::first_labelled_image(const DataInfo& data) {
  if (!has_labelled_images(data)) return std::nullopt;
  for (const Record& record : data.samples) {
    try {
      return labelled_image(record, data);
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a pipeline reports it in order.
    }
  }
  return std::nullopt;
}

bool detail::is_raw_grey(const DataInfo& data) {
  if (!data.shape.empty()) return data.shape.at(2) == 1;
  const std::optional<OwnedLabelledImage> first = first_labelled_image(data);
  return first && first->pixels.channels == 1;
}

}  // namespace stoker::image
