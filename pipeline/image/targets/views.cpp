// Several views of one decode. The declaration is in image/annotated.h.

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/image/annotated.h"
#include "stoker/pipeline/image/detail/image_field.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/image/detail/painter.h"
#include "stoker/pipeline/image/detail/picture.h"
#include "stoker/runtime/error.h"

namespace stoker::image {
namespace {

using detail::Region;

// The part of an image that has been decoded, for any number of readings.
class DecodedPart final : public detail::Source {
 public:
  DecodedPart(const detail::View& pixels, const Region& part) noexcept
      : pixels_(pixels), part_(part) {}

  detail::View read(const Region& region, int /*channels*/) override {
    return pixels_.crop(detail::relative(region, part_));
  }

 private:
  detail::View pixels_;
  Region part_;
};

Region around_both(const Region& a, const Region& b) noexcept {
  if (detail::area(a.size) == 0 || detail::area(b.size) == 0)
    return detail::area(a.size) == 0 ? b : a;
  const int top = std::min(a.top, b.top);
  const int left = std::min(a.left, b.left);
  return {top,
          left,
          {std::max(a.top + a.size.height, b.top + b.size.height) - top,
           std::max(a.left + a.size.width, b.left + b.size.width) - left}};
}

bool gives_label(const DataInfo& data) {
  return data.has(FieldRole::label) && data.classes != 1;
}

class ViewWriter {
 public:
  ViewWriter(const std::vector<Recipe>& recipes, int channels, const DataInfo& data)
      : data_(&data),
        channels_(channels),
        wanted_{data.wanted(FieldRole::image)},
        picture_(recipes[0].decoding()),
        painter_(channels) {
    if (gives_label(data)) wanted_.push_back(data.wanted(FieldRole::label));
    reader_ = data.encoding->reader(data, wanted_);
    for (const Recipe& recipe : recipes) {
      plans_.emplace_back(recipe, channels);
      outputs_.push_back(recipe.output(channels));
    }
  }

  void write(const Record& record, Row& row, Context& context) {
    std::array<Value, 2> values;
    reader_->read(record, std::span(values).first(wanted_.size()));
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      if (!values[i].found) throw DataError(reader_->why_missing(record, wanted_[i]));
    }
    if (wanted_.size() > 1) {
      row.field<std::int64_t>(plans_.size())[0] =
          detail::checked_label(label_in(values[1]), {.num_classes = data_->classes.value_or(0)});
    }
    picture_.open(detail::pixels_of(values[0]));
    Region seen;
    for (detail::Plan& plan : plans_) {
      plan.draw(picture_.size(), context.random());
      seen = around_both(seen, plan.window());
    }
    DecodedPart decoded(
        detail::area(seen.size) > 0 ? picture_.source().read(seen, channels_) : detail::View(),
        seen);
    for (std::size_t view = 0; view < plans_.size(); ++view) {
      const Size size = plans_[view].size();
      painter_.write(decoded, plans_[view],
                     row.bytes(view, outputs_[view].dtype,
                               detail::shape_of(outputs_[view], size.height, size.width)));
    }
  }

 private:
  const DataInfo* data_;
  int channels_;
  Schema wanted_;
  std::unique_ptr<FieldReader> reader_;
  detail::Picture picture_;
  detail::Painter painter_;
  std::deque<detail::Plan> plans_;
  std::vector<Output> outputs_;
};

class Views final : public Transform {
 public:
  Views(std::vector<Recipe> recipes, int channels)
      : recipes_(std::move(recipes)), channels_(channels) {}

  Schema fields(const DataInfo& data) const override {
    if (!data.has(FieldRole::image))
      throw ConfigError(data.encoding->RecordParser::why_no_labelled_images(data));
    Schema fields;
    for (const Recipe& recipe : recipes_) {
      Field view = detail::image_field(recipe.output(channels_));
      view.name = fmt::format("view_{}", fields.size());
      fields.push_back(std::move(view));
    }
    if (gives_label(data)) fields.push_back({"label", DType::int64, {}, FieldRole::label});
    return fields;
  }

  RowWriter writer(const DataInfo& data) const override {
    return std::bind_front(&ViewWriter::write,
                           std::make_shared<ViewWriter>(recipes_, channels_, data));
  }

  FieldNames reads(const DataInfo& data) const override {
    return std::vector{data.image_field, data.label_field};
  }

 private:
  std::vector<Recipe> recipes_;
  int channels_;
};

}  // namespace

std::shared_ptr<const Transform> views(std::vector<Recipe> recipes, int channels) {
  if (recipes.empty()) throw ConfigError("views need at least one recipe");
  for (const Recipe& recipe : recipes) {
    detail::check_needs_no_targets(recipe);
    if (recipe.decoding().dct_scaling)
      throw ConfigError(
          "views share one decode at full size, so dct_scaling has no use. Leave it out.");
  }
  return std::make_shared<Views>(std::move(recipes), channels);
}

}  // namespace stoker::image
