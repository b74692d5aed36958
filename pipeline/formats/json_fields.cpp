#include "stoker/pipeline/formats/json_fields.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

using JsonDocument = nlohmann::json;

// Writing and walking a document recurse, so its depth is limited.
JsonDocument parse_document(std::string_view text) {
  static constexpr int deepest = 64;
  const auto check = [](int depth, JsonDocument::parse_event_t /*event*/, JsonDocument& /*value*/) {
    if (depth > deepest) throw DataError(fmt::format("the JSON nests deeper than {}", deepest));
    return true;
  };
  try {
    return JsonDocument::parse(text, check);
  } catch (const JsonDocument::exception& error) {
    throw DataError(fmt::format("the JSON cannot be read: {}", error.what()));
  }
}

// A key may itself have a dot in it.
JsonDocument* value_at(JsonDocument& document, std::string_view path) {
  if (!document.is_object()) return nullptr;
  if (const auto whole = document.find(path); whole != document.end()) return &*whole;
  const std::size_t dot = path.find('.');
  const auto inner = document.find(path.substr(0, dot));
  return inner == document.end() ? nullptr : value_at(*inner, path.substr(dot + 1));
}

void add_json_fields(const JsonDocument& value, const std::string& name, Schema& fields) {
  constexpr std::size_t most_fields = 256;
  if (value.is_object()) {
    for (const auto& [key, inner] : value.items())
      add_json_fields(inner, fmt::format("{}.{}", name, key), fields);
    return;
  }
  Field field{name, DType::int64};
  const JsonDocument* first = &value;
  for (; first->is_array() && !first->empty(); first = &first->front())
    field.shape.push_back(Field::varies);
  if (first->is_number_float()) field.dtype = DType::float64;
  if (first->is_boolean()) field.dtype = DType::boolean;
  if (first->is_string()) {
    field.dtype = DType::string;
    field.shape.push_back(Field::varies);
  }
  if (first->is_primitive() && !first->is_null() && fields.size() < most_fields)
    fields.push_back(std::move(field));
}

template <class Visit>
void for_each_element(const JsonDocument& value, const Visit& visit) {
  if (!value.is_array()) {
    visit(value);
    return;
  }
  for (const JsonDocument& element : value) for_each_element(element, visit);
}

}  // namespace

Schema json_fields(std::string_view text, const std::string& prefix) {
  Schema fields;
  try {
    const JsonDocument document = parse_document(text);
    if (document.is_object()) add_json_fields(document, prefix, fields);
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a pipeline reports it in order.
  }
  return fields;
}

Value JsonValue::read(std::string_view text, std::string_view path, const Field& wanted) {
  JsonDocument document = parse_document(text);
  const JsonDocument* value = value_at(document, path);
  if (value == nullptr || value->is_null()) return {};
  integers_.clear();
  floats_.clear();
  texts_.clear();
  const DTypeKind kind = kind_of(wanted.dtype);
  for_each_element(*value, [&](const JsonDocument& element) {
    const bool is_whole =
        element.is_number_integer() && (!element.is_number_unsigned() || element <= INT64_MAX);
    if (kind == DTypeKind::string && element.is_string()) {
      texts_.push_back(element.get<std::string>());
    } else if (kind == DTypeKind::floating && element.is_number()) {
      floats_.push_back(element.get<double>());
    } else if (kind != DTypeKind::string && kind != DTypeKind::floating &&
               (is_whole || element.is_boolean())) {
      integers_.push_back(is_whole ? element.get<std::int64_t>() : element.get<int>());
    } else {
      throw DataError(fmt::format("'{}' should be {}, but has {}", wanted.name,
                                  to_string(wanted.dtype),
                                  element.dump(-1, ' ', true).substr(0, 40)));
    }
  });
  strings_.assign(texts_.begin(), texts_.end());
  if (kind == DTypeKind::string) return Value::of_strings(strings_);
  return kind == DTypeKind::floating ? Value::of<double>(floats_)
                                     : Value::of<std::int64_t>(integers_);
}

std::string with_json_number(std::string_view text, std::string_view path, std::int64_t number) {
  JsonDocument document = parse_document(text);
  if (JsonDocument* value = value_at(document, path)) *value = number;
  return document.dump();
}

}  // namespace stoker::detail
