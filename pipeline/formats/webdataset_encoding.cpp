// `Encoding::webdataset`: a sample's files as fields, and the values inside its JSON.

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/formats/example_reader.h"
#include "stoker/pipeline/formats/field_names.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/json_fields.h"
#include "stoker/pipeline/formats/webdataset.h"
#include "stoker/pipeline/formats/webdataset_reader.h"
#include "stoker/pipeline/io/text.h"

namespace stoker {
namespace detail {
namespace {

constexpr std::string_view label_file = "cls";
// If a sample has several of these files, the first is its image.
constexpr auto image_files = std::to_array<std::string_view>(
    {"jpg", "jpeg", "png", "webp", "bmp", "gif", "tif", "tiff", "ppm", "pgm", "pbm", "pnm"});

std::vector<Feature> images_in(const Example& sample) {
  std::vector<Feature> files = sample.features();
  std::erase_if(files, [](const Feature& file) { return !is_image_ending(file.name()); });
  return files;
}

// If so, one kind of image stands for another, as where jpg and png are mixed.
bool has_single_images(const DataInfo& data) {
  return std::ranges::all_of(data.samples, [](const Record& sample) {
    return images_in(Example(sample.bytes.text())).size() <= 1;
  });
}

template <class Number>
Number number_in_file(const Feature& file) {
  std::string_view text = file.as_bytes();
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  text = text.substr(0, text.find_last_not_of(spaces) + 1);
  if (const std::optional<Number> value = number_in<Number>(text)) return *value;
  throw DataError(fmt::format("the sample's .{} should hold a {}number, but holds '{}'",
                              file.name(), std::is_integral_v<Number> ? "whole " : "",
                              text.substr(0, 40)));
}

// A file of a sample, and perhaps a path inside it.
struct MemberName {
  /// The endings of a tar's files are kept in lower case, and a user names them as the tar does.
  explicit MemberName(const Field& field)
      : file(field.name.empty() && field.role == FieldRole::label ? label_file
                                                                  : lower_case(field.name)) {
    const std::size_t json = ("." + file).find(".json.");
    if (json == std::string::npos) return;
    path = field.name.substr(json + 5);
    file.resize(json + 4);
  }

  std::string file;  // Empty for the sample's image, whichever kind that is.
  std::string path;
};

class WantedMember {
 public:
  explicit WantedMember(const Field& field) : field_(&field), name_(field) {}

  Value read(const Example& sample, const DataInfo& data) {
    const std::optional<Feature> file = find(sample, data);
    if (!file) return {};
    if (!name_.path.empty()) {
      document_.parse(file->as_bytes());
      return json_.read(document_, name_.path, *field_);
    }
    if (field_->dtype == DType::string) {
      text_ = file->as_bytes();
      return Value::of_strings({&text_, 1});
    }
    if (field_->dtype == DType::float32) return one(single_ = number_in_file<float>(*file));
    if (kind_of(field_->dtype) == DTypeKind::floating)
      return one(double_ = number_in_file<double>(*file));
    return one(integer_ = number_in_file<std::int64_t>(*file));
  }

 private:
  template <class Number>
  static Value one(const Number& number) {
    return Value::of(std::span(&number, 1));
  }

  std::optional<Feature> find(const Example& sample, const DataInfo& data) const {
    if (name_.file.empty()) {
      std::array<std::optional<Feature>, image_files.size()> found;
      sample.find(image_files, found);
      const auto* first = std::ranges::find(found, true, &std::optional<Feature>::has_value);
      return first == found.end() ? std::nullopt : *first;
    }
    if (const std::optional<Feature> file = sample.find(name_.file)) return file;
    if (field_->is_optional || !is_image_ending(name_.file)) return std::nullopt;
    const std::vector<Feature> images = images_in(sample);
    return images.size() == 1 && has_single_images(data) ? std::optional(images[0]) : std::nullopt;
  }

  const Field* field_;
  MemberName name_;
  JsonDocument document_;
  JsonValue json_;
  std::string_view text_;
  std::int64_t integer_ = 0;
  float single_ = 0;
  double double_ = 0;
};

class MemberReader final : public FieldReader {
 public:
  MemberReader(const DataInfo& data, const Schema& wanted)
      : data_(&data), members_(wanted.begin(), wanted.end()) {}

  void read(const Record& record, std::span<Value> values) override {
    const Example sample(record.bytes.text());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = members_[i].read(sample, *data_);
  }

  std::string why_missing(const Record& record, const Field& field) const override {
    const Example sample(record.bytes.text());
    const MemberName name(field);
    const std::string_view key = sample.at(sample_key).as_bytes();
    if (sample.find(name.file))
      return fmt::format("the sample '{}' has no '{}' in its .{}.", key, name.path, name.file);
    return fmt::format(
        "the sample '{}' has no {}, only .{}. A sample's files must be neighbours in the archive "
        "(tar --sort=name), and their key ends at the name's first dot.{}",
        key, name.file.empty() ? "image" : "." + name.file,
        fmt::join(files_of_sample(sample), ", ."),
        field.name.empty() || field.role == FieldRole::label
            ? ""
            : " If some samples have none, give it a default, as in "
              "--features='jpg:bytes,txt:bytes='.");
  }

 private:
  const DataInfo* data_;
  std::vector<WantedMember> members_;
};

void add_new_field(Field field, Schema& fields) {
  if (find_field(fields, field.name) == nullptr) fields.push_back(std::move(field));
}

void add_member_fields(const Feature& file, Schema& fields) {
  const std::string name(file.name());
  Field member{name, DType::string, {Field::varies}};
  const std::string_view text =
      trim(file.as_bytes().substr(0, file.as_bytes().find_first_of("\r\n")));
  if (has_image_name({"." + name})) member.role = FieldRole::image;
  if (has_label_name(name) && number_in<std::int64_t>(text)) member.role = FieldRole::label;
  add_new_field(std::move(member), fields);
  if (name != "json" && !name.ends_with(".json")) return;
  Schema inner;
  try {
    JsonDocument document;
    document.parse(file.as_bytes());
    document.add_fields(name, inner);
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a pipeline reports it in order.
  }
  for (Field& field : inner) {
    if (field.dtype == DType::int64 && field.shape.empty() && has_label_name(field.name))
      field.role = FieldRole::label;
    add_new_field(std::move(field), fields);
  }
}

class TarSamples final : public RecordParser {
 public:
  std::unique_ptr<FieldReader> reader(const DataInfo& data, const Schema& wanted) const override {
    return std::make_unique<MemberReader>(data, wanted);
  }

  void describe(DataInfo& data) const override {
    data.fields.clear();
    for (const Record& sample : data.samples) {
      for (const Feature& file : Example(sample.bytes.text()).features())
        add_member_fields(file, data.fields);
    }
    prefer_plain_name(data.fields, FieldRole::label, "label");
  }

  bool knows(FieldRole role, const DataInfo& data) const override {
    const auto has = [&](std::string_view file) {
      return find_field(data.fields, file) != nullptr;
    };
    return data.samples.empty() ||
           (role == FieldRole::label ? has(label_file) : std::ranges::any_of(image_files, has));
  }

  bool is_self_describing() const override { return true; }

  bool expects_labelled_images(const DataInfo& data) const override {
    return knows(FieldRole::label, data) ||
           (data.has(FieldRole::image) &&
            std::ranges::count(data.fields, FieldRole::label, &Field::role) > 1);
  }

  // The key comes last, since buckets go by the first field.
  Schema default_fields(const DataInfo& data) const override {
    const bool single_images = has_single_images(data);
    Schema files;
    for (const Field& field : data.fields) {
      const bool is_known = single_images && is_image_ending(field.name) &&
                            std::ranges::any_of(files, is_image_ending, &Field::name);
      if (!is_known && field.name != sample_key && MemberName(field).path.empty())
        files.push_back({field.name, DType::uint8, {Field::varies}});
    }
    files.push_back({std::string(sample_key), DType::uint8, {Field::varies}});
    return files;
  }

  std::vector<FieldContent> contents(const Record& record,
                                     const DataInfo& /*data*/) const override {
    std::vector<FieldContent> all;
    for (const Feature& file : Example(record.bytes.text()).features()) {
      if (file.name() == sample_key) continue;
      const std::string name(file.name());
      const bool is_image = has_image_name({"." + name});
      all.push_back({name, is_image ? "image" : "bytes", file.as_bytes().size()});
      if (is_image) all.back().image = file.as_bytes();
    }
    return all;
  }

  void relabel(Record& record, const DataInfo& data,
               const std::function<std::int64_t(std::int64_t)>& change) const override {
    const Field wanted = data.wanted(FieldRole::label);
    const Example sample(record.bytes.text());
    WantedMember member(wanted);
    const Value stored = member.read(sample, data);
    if (!stored.found) return;
    const std::int64_t label = change(label_in(stored));
    const MemberName name(wanted);
    const std::string text =
        name.path.empty() ? std::to_string(label)
                          : with_json_number(sample.at(name.file).as_bytes(), name.path, label);
    append_features(ExampleBuilder().add_bytes(name.file, text), record);
  }
};

constinit const TarSamples webdataset_encoding{};

}  // namespace
}  // namespace detail

const RecordParser* const Encoding::webdataset = &detail::webdataset_encoding;

}  // namespace stoker
