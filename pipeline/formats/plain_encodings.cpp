// The encodings whose fields lie in fixed places. The declarations are in core/encoding.h.

#include <utility>

#include "stoker/pipeline/core/encoding.h"
#include "stoker/pipeline/formats/npy_images.h"
#include "stoker/runtime/error.h"

namespace stoker {
namespace {

// Where each wanted field is among the stored ones.
std::vector<std::size_t> places_of(const Schema& wanted, const Schema& stored) {
  std::vector<std::size_t> places;
  places.reserve(wanted.size());
  for (const Field& field : wanted) {
    const auto by_role = std::ranges::find(stored, field.role, &Field::role);
    const bool has_role = field.name.empty() && by_role != stored.end();
    places.push_back(has_role ? by_role - stored.begin() : index_of(stored, field.name));
  }
  return places;
}

// A record that is one field whole, perhaps with a label beside it as the second.
class WholeRecordReader final : public FieldReader {
 public:
  /// With a `shape`, the bytes are uint8 of that shape. Otherwise they are one string.
  WholeRecordReader(std::vector<std::size_t> places, std::span<const std::int64_t> shape)
      : places_(std::move(places)), shape_(shape) {}

  void read(const Record& record, std::span<Value> values) override {
    whole_ = record.bytes.text();
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (places_[i] == 1) {
        values[i] = Value::of(std::span(&record.label, 1));
      } else if (shape_.empty()) {
        values[i] = Value::of_strings({&whole_, 1});
      } else {
        values[i] = {.found = true, .bytes = record.bytes.span(), .shape = shape_};
      }
    }
  }

 private:
  std::vector<std::size_t> places_;
  std::span<const std::int64_t> shape_;
  std::string_view whole_;
};

class ImageWithLabel final : public RecordParser {
 public:
  constexpr explicit ImageWithLabel(bool is_raw) noexcept : is_raw_(is_raw) {}

  std::unique_ptr<FieldReader> reader(const DataInfo& data, const Schema& wanted) const override {
    return std::make_unique<WholeRecordReader>(
        places_of(wanted, stored(data)), is_raw_ ? data.shape : std::span<const std::int64_t>());
  }

  void describe(DataInfo& data) const override { data.fields = stored(data); }
  bool knows(FieldRole /*role*/, const DataInfo& /*data*/) const override { return true; }
  bool has_label_beside() const override { return true; }
  Schema default_fields(const DataInfo& /*data*/) const override { return {}; }

 private:
  Schema stored(const DataInfo& data) const {
    if (is_raw_ && data.shape.size() != 3)
      throw ConfigError("raw pixels need a shape of height, width and channels");
    return {{"image", is_raw_ ? DType::uint8 : DType::string,
             is_raw_ ? data.shape : Shape{Field::varies}, FieldRole::image},
            {"label", DType::int64, {}, FieldRole::label}};
  }

  bool is_raw_;
};

class TextLine final : public RecordParser {
 public:
  std::unique_ptr<FieldReader> reader(const DataInfo& /*data*/,
                                      const Schema& wanted) const override {
    return std::make_unique<WholeRecordReader>(places_of(wanted, stored(DType::string)),
                                               std::span<const std::int64_t>());
  }

  void describe(DataInfo& data) const override { data.fields = stored(DType::string); }
  Schema default_fields(const DataInfo& /*data*/) const override { return stored(DType::uint8); }
  std::string why_no_labelled_images(const DataInfo& /*data*/) const override {
    return "the data is lines of text, and no labelled images";
  }

 private:
  static Schema stored(DType dtype) { return {{"text", dtype, {Field::varies}, FieldRole::text}}; }
};

class PackedFieldsReader final : public FieldReader {
 public:
  PackedFieldsReader(const Schema& stored, const Schema& wanted)
      : stored_(&stored), places_(places_of(wanted, stored)), offsets_{0} {
    for (const Field& field : stored) {
      offsets_.push_back(offsets_.back() +
                         detail::element_count(field.shape) * size_of(field.dtype));
    }
  }

  void read(const Record& record, std::span<Value> values) override {
    if (record.bytes.size() < offsets_.back())
      throw DataError("the record is too short for its fields");
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t at = places_[i];
      const Field& field = (*stored_)[at];
      values[i] = {
          .found = true,
          .dtype = field.dtype == DType::string ? DType::uint8 : field.dtype,
          .bytes = record.bytes.span().subspan(offsets_[at], offsets_[at + 1] - offsets_[at]),
          .shape = field.shape};
    }
  }

 private:
  const Schema* stored_;
  std::vector<std::size_t> places_;
  std::vector<std::size_t> offsets_;
};

class PackedFields final : public RecordParser {
 public:
  std::unique_ptr<FieldReader> reader(const DataInfo& data, const Schema& wanted) const override {
    return std::make_unique<PackedFieldsReader>(data.fields, wanted);
  }

  std::string why_no_labelled_images(const DataInfo& data) const override {
    if (data.format != "npy" && data.format != "arrays")
      return RecordParser::why_no_labelled_images(data);
    return "the data is no labelled images: " + detail::why_not_labelled_images(data.fields);
  }
};

constinit const ImageWithLabel image_file_encoding(/*is_raw=*/false);
constinit const ImageWithLabel raw_pixels_encoding(/*is_raw=*/true);
constinit const TextLine text_encoding{};
constinit const PackedFields arrays_encoding{};

}  // namespace

const RecordParser* const Encoding::image = &image_file_encoding;
const RecordParser* const Encoding::pixels = &raw_pixels_encoding;
const RecordParser* const Encoding::text = &text_encoding;
const RecordParser* const Encoding::arrays = &arrays_encoding;

}  // namespace stoker
