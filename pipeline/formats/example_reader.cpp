#include "stoker/pipeline/formats/example_reader.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "stoker/pipeline/formats/example_pixels.h"
#include "stoker/pipeline/formats/raw_layout.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

std::string key_of(const Field& field) {
  if (!field.name.empty()) return field.name;
  return std::string(field.role == FieldRole::label ? slim_label_key : slim_image_key);
}

// One wanted field, with the memory for its values.
class WantedFeature {
 public:
  /// Its name is at `key` among those that are looked for, and an image's others follow it.
  WantedFeature(const Field& field, std::size_t key) : field_(&field), key_(key) {}

  Value read(const Example& record, std::span<const std::optional<Feature>> found) {
    const std::optional<Feature>& own = found[key_];
    if (field_->role == FieldRole::image || field_->role == FieldRole::label) {
      if (!own) return {};
      return field_->role == FieldRole::image ? image(*own, found) : label(*own);
    }
    int64s_.clear();
    floats_.clear();
    strings_.clear();
    if (own) {
      add(*own);
      return values();
    }
    const std::vector<FeatureList> lists = record.feature_lists();
    const auto list = std::ranges::find(lists, field_->name, &FeatureList::name);
    if (list == lists.end()) return {};
    steps_.clear();
    for (const Feature& step : list->steps) steps_.push_back(add(step));
    Value sequence = values();
    sequence.is_sequence = true;
    sequence.steps = steps_;
    return sequence;
  }

 private:
  Value image(const Feature& feature, std::span<const std::optional<Feature>> found) {
    file_ = feature.as_bytes();
    shape_ = raw_shape(feature.name(), file_, found.subspan(key_ + 1).first<pixel_key_count>());
    if (!shape_) return Value::of_strings({&file_, 1});
    return {.found = true, .bytes = std::as_bytes(std::span(file_)), .shape = *shape_};
  }

  Value label(const Feature& feature) {
    label_ = feature.as_int64();
    return Value::of(std::span<const std::int64_t>(&label_, 1));
  }

  // Returns how many values there were.
  std::int64_t add(const Feature& feature) {
    const auto append = [](auto& all, const auto& more) {
      all.insert(all.end(), more.begin(), more.end());
      return std::ssize(more);
    };
    const DTypeKind kind = kind_of(field_->dtype);
    if (kind == DTypeKind::string) return append(strings_, feature.bytes());
    if (kind == DTypeKind::floating) return append(floats_, feature.floats());
    return append(int64s_, feature.int64s());
  }

  Value values() const {
    const DTypeKind kind = kind_of(field_->dtype);
    if (kind == DTypeKind::string) return Value::of_strings(strings_);
    return kind == DTypeKind::floating ? Value::of<float>(floats_)
                                       : Value::of<std::int64_t>(int64s_);
  }

  const Field* field_;
  std::size_t key_;
  std::string_view file_;
  std::optional<PixelShape> shape_;
  std::int64_t label_ = 0;
  std::vector<std::int64_t> int64s_;
  std::vector<float> floats_;
  std::vector<std::string_view> strings_;
  std::vector<std::int64_t> steps_;
};

class ExampleParser final : public FieldReader {
 public:
  ExampleParser(const DataInfo& data, const Schema& wanted) {
    for (const Field& field : wanted) {
      features_.emplace_back(field, keys_.size());
      keys_.push_back(key_of(field));
      if (field.role != FieldRole::image) continue;
      for (std::string& key : pixel_keys(key_of(field), data.fields))
        keys_.push_back(std::move(key));
    }
    names_.assign(keys_.begin(), keys_.end());
    found_.resize(keys_.size());
  }

  void read(const Record& record, std::span<Value> values) override {
    const Example example(record.bytes.text());
    example.find(names_, found_);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = features_[i].read(example, found_);
  }

  std::string why_missing(const Record& record, const Field& field) const override {
    try {
      Example(record.bytes.text()).at(key_of(field));
    } catch (const DataError& error) {
      return error.what();
    }
    return FieldReader::why_missing(record, field);
  }

  /// Whether the features of the last record said that its first field is raw pixels, and of how
  /// many channels if that is 4. Otherwise it takes a look at the pixels themselves to tell.
  bool stated_its_pixels(const Value& image) const {
    return !image.shape.empty() && found_[1] && (image.shape[2] != 4 || found_[pixel_key_count]);
  }

 private:
  std::vector<WantedFeature> features_;
  std::vector<std::string> keys_;
  std::vector<std::string_view> names_;
  std::vector<std::optional<Feature>> found_;
};

// Reads an image and its label. For small raw pictures, parsing would be most of the work.
class LabelledExampleReader final : public FieldReader {
 public:
  LabelledExampleReader(const DataInfo& data, const Schema& wanted)
      : parser_(data, wanted), label_key_(key_of(wanted[1])) {}

  void read(const Record& record, std::span<Value> values) override {
    if (layout_ && layout_->read(record, values)) return;
    parser_.read(record, values);
    // A reader of one record has no use for a layout, and data that has none is seldom tried again.
    ++parsed_;
    if (layout_ || parsed_ < 2 || !std::has_single_bit(parsed_)) return;
    if (!parser_.stated_its_pixels(values[0])) return;
    layout_ = RawLayout::learn(record, label_key_, parser_);
    parser_.read(record, values);
  }

  std::string why_missing(const Record& record, const Field& field) const override {
    return parser_.why_missing(record, field);
  }

 private:
  ExampleParser parser_;
  std::string label_key_;
  std::optional<RawLayout> layout_;
  std::uint64_t parsed_ = 0;
};

}  // namespace

std::unique_ptr<FieldReader> make_example_reader(const DataInfo& data, const Schema& wanted) {
  if (wanted.size() == 2 && wanted[0].role == FieldRole::image &&
      wanted[1].role == FieldRole::label)
    return std::make_unique<LabelledExampleReader>(data, wanted);
  return std::make_unique<ExampleParser>(data, wanted);
}

void append_features(const ExampleBuilder& features, Record& record) {
  const std::string ending = features.serialize();
  Buffer bytes(record.bytes.size() + ending.size());
  std::ranges::copy(std::as_bytes(std::span(ending)),
                    std::ranges::copy(record.bytes.span(), bytes.data()).out);
  record.bytes = std::move(bytes);
}

}  // namespace stoker::detail
