#include "stoker/pipeline/formats/tables/json_lines.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/formats/json_fields.h"
#include "stoker/pipeline/formats/lines.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/formats/tables/row_encoding.h"
#include "stoker/pipeline/io/text.h"

namespace stoker {
namespace detail {
namespace {

void parse_line(const Record& record, JsonDocument& document) {
  document.parse(record.bytes.text());
  if (!document.is_object()) throw DataError("the line is no JSON object");
}

class JsonLineReader final : public FieldReader {
 public:
  explicit JsonLineReader(const Schema& wanted) : wanted_(&wanted), values_(wanted.size()) {}

  void read(const Record& record, std::span<Value> values) override {
    parse_line(record, document_);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = values_[i].read(document_, (*wanted_)[i].name, (*wanted_)[i]);
  }

  std::string why_missing(const Record& /*record*/, const Field& field) const override {
    return why_null(field);
  }

 private:
  const Schema* wanted_;
  JsonDocument document_;
  std::vector<JsonValue> values_;
};

class JsonLine final : public RecordParser {
 public:
  std::unique_ptr<FieldReader> reader(const DataInfo& /*data*/,
                                      const Schema& wanted) const override {
    return std::make_unique<JsonLineReader>(wanted);
  }

  void describe(DataInfo& data) const override {
    if (!data.fields.empty()) return;
    JsonDocument document;
    for (const Record& sample : data.samples) {
      try {
        document.parse(sample.bytes.text());
        document.add_fields("", data.fields);
      } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a pipeline reports it in order.
      }
    }
    for (Field& field : data.fields) {
      if (field.dtype == DType::string) field.role = FieldRole::text;
    }
    suggest_roles(data.fields);
  }

  bool is_self_describing() const override { return true; }
  std::string_view whole_field() const override { return "text"; }

  // A key that is missing is no fault, and a value of another type is.
  std::vector<FieldContent> contents(const Record& record, const DataInfo& data) const override {
    JsonDocument document;
    parse_line(record, document);
    std::vector<FieldContent> all;
    JsonValue reader;
    for (const Field& field : data.fields) {
      const Value value = reader.read(
          document, field.name, {.name = field.name, .dtype = field.dtype, .is_optional = true});
      if (!value.found) continue;
      const bool is_text = field.dtype == DType::string && field.shape.size() == 1;
      all.push_back({field.name, to_string(field.dtype),
                     is_text && value.size() == 1 ? value.strings[0].size() : value.size()});
    }
    return all;
  }

  void relabel(Record& record, const DataInfo& data,
               const std::function<std::int64_t(std::int64_t)>& change) const override {
    const std::int64_t label = change(stored_label(record, data));
    record.bytes = Buffer::copy_of(with_json_number(record.bytes.text(), data.label_field, label));
  }
};

constinit const JsonLine json_encoding{};

// A whole document would otherwise be reported a line at a time.
void check_has_lines(const Catalog& data) {
  if (data.info().samples.empty()) return;
  const std::string_view first = trim(data.info().samples[0].bytes.text());
  const bool is_list = first.starts_with('[') && (first == "[" || data.info().fields.empty());
  if (!is_list && first != "{") return;
  throw DataError({.file = data.files()[0].path},
                  fmt::format("this is one JSON document, and JSON Lines has an object on each "
                              "line. jq -c '{}' converts it, and --format=text gives its lines.",
                              first == "{" ? "." : ".[]"));
}

}  // namespace

bool suits_json_lines(const DataFile& file, std::string_view /*head*/) {
  return extension_when_unpacked(file) == ".json";
}

std::shared_ptr<const Catalog> open_json_lines(std::vector<DataFile> files,
                                               const OpenOptions& options) {
  constexpr std::size_t lines_sampled = 1000;
  constexpr std::size_t samples_kept = 4;
  std::shared_ptr<const Catalog> data = open_lines_as(
      std::move(files), {.format = "jsonl", .encoding = &json_encoding, .is_table = true},
      lines_sampled, options);
  DataInfo& info = CatalogAccess::info(*data);
  json_encoding.describe(info);
  info.samples.resize(std::min(info.samples.size(), samples_kept));
  check_has_lines(*data);
  return data;
}

}  // namespace detail

const RecordParser* const Encoding::json = &detail::json_encoding;

}  // namespace stoker
