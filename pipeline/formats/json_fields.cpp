#include "stoker/pipeline/formats/json_fields.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include <fmt/format.h>
#include <simdjson.h>

#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

namespace dom = simdjson::dom;

// Walking a document recurses, so its depth is limited.
constexpr std::size_t deepest_json = 64;

// The member that a path begins with, and the rest of the path. A key may itself have dots in it.
std::optional<std::pair<dom::element, std::string_view>> step_into(dom::object object,
                                                                   std::string_view path) {
  dom::element member;
  if (object.at_key(path).get(member) == simdjson::SUCCESS) return std::pair(member, "");
  for (std::size_t dot = 0; (dot = path.find('.', dot)) != std::string_view::npos; ++dot) {
    if (object.at_key(path.substr(0, dot)).get(member) == simdjson::SUCCESS)
      return std::pair(member, path.substr(dot + 1));
  }
  return std::nullopt;
}

DType dtype_of_element(dom::element value) {
  if (value.is_bool()) return DType::boolean;
  if (value.is_int64()) return DType::int64;
  return value.is_number() ? DType::float64 : DType::string;
}

void add_json_fields(dom::element value, const std::string& name, std::size_t rank,
                     Schema& fields) {
  constexpr std::size_t most_fields = 1024;
  if (value.is_object()) {
    for (const auto [key, member] : dom::object(value))
      add_json_fields(member, fmt::format("{}{}{}", name, name.empty() ? "" : ".", key), rank,
                      fields);
  } else if (value.is_array()) {
    for (const dom::element element : dom::array(value))
      add_json_fields(element, name, rank + 1, fields);
  } else if (!value.is_null()) {
    const DType dtype = dtype_of_element(value);
    const auto known = std::ranges::find(fields, name, &Field::name);
    if (known == fields.end() && fields.size() < most_fields) {
      fields.push_back(
          {name, dtype, Shape(rank + (dtype == DType::string ? 1 : 0), Field::varies)});
    } else if (known != fields.end() && known->dtype == DType::int64 && dtype == DType::float64) {
      known->dtype = dtype;
    }
  }
}

std::string with_number_at(dom::element value, std::string_view path, std::int64_t number) {
  if (path.empty()) return std::to_string(number);
  if (!value.is_object()) return simdjson::minify(value);
  const auto step = step_into(dom::object(value), path);
  const std::size_t key_size =
      !step || step->second.empty() ? path.size() : path.size() - step->second.size() - 1;
  std::string text = "{";
  for (const auto member : dom::object(value)) {
    // This is the key with its quotes and its colon, and then the value.
    std::string own = simdjson::minify(member);
    if (step && member.key == path.substr(0, key_size)) {
      own.resize(own.size() - simdjson::minify(member.value).size());
      own += with_number_at(member.value, step->second, number);
    }
    text.append(text.size() > 1 ? "," : "").append(own);
  }
  return text + "}";
}

std::string problem_with(std::string_view text, simdjson::error_code error) {
  const auto has = [&](std::string_view word) { return text.find(word) != std::string_view::npos; };
  if (error == simdjson::DEPTH_ERROR) return fmt::format("it nests deeper than {}", deepest_json);
  if (error == simdjson::UTF8_ERROR) return "it is not UTF-8";
  if (error == simdjson::STRING_ERROR) return "a string has a bad escape, or half a surrogate pair";
  if (has(" NaN") || has(":NaN") || has("[NaN") || has("Infinity"))
    return "JSON has no NaN and no Infinity. Write null.";
  return "it is malformed or cut short, or has a number that is too large";
}

dom::element parse_json(dom::parser& parser, std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  dom::element root;
  simdjson::error_code error = simdjson::SUCCESS;
  if (parser.max_depth() != deepest_json) error = parser.allocate(text.size() + 1, deepest_json);
  if (error == simdjson::SUCCESS) error = parser.parse(text.data(), text.size()).get(root);
  if (error == simdjson::SUCCESS) return root;
  throw DataError(fmt::format("the JSON cannot be read: {}", problem_with(text, error)));
}

}  // namespace

struct JsonDocument::Parsed {
  dom::parser parser;
  dom::element root;
};

JsonDocument::JsonDocument() : parsed_(std::make_unique<Parsed>()) {}
JsonDocument::JsonDocument(JsonDocument&& other) noexcept = default;
JsonDocument& JsonDocument::operator=(JsonDocument&& other) noexcept = default;
JsonDocument::~JsonDocument() = default;

void JsonDocument::parse(std::string_view text) {
  parsed_->root = parse_json(parsed_->parser, text);
}

bool JsonDocument::is_object() const {
  return parsed_->root.is_object();
}

void JsonDocument::add_fields(const std::string& prefix, Schema& fields) const {
  if (is_object()) add_json_fields(parsed_->root, prefix, 0, fields);
}

// Walks one path, and gathers the values at its end.
struct JsonValue::Collector {
  void visit(dom::element value, std::string_view path, std::size_t depth) {
    if (value.is_array()) {
      if (out->levels_.size() <= depth) out->levels_.resize(depth + 1);
      rank = std::max(rank, depth + 1);
      std::uint32_t count = 0;
      for (const dom::element element : dom::array(value)) {
        visit(element, path, depth + 1);
        ++count;
      }
      out->levels_[depth].push_back(count);
    } else if (!path.empty()) {
      const auto step = value.is_object() ? step_into(dom::object(value), path) : std::nullopt;
      step ? visit(step->first, step->second, depth) : add_null();
    } else {
      value.is_null() ? add_null() : add(value);
    }
  }

  void add_null() {
    out->nulls_.resize(values++);
    out->nulls_.push_back(1);
    if (kind == DTypeKind::string) {
      out->strings_.emplace_back();
    } else {
      kind == DTypeKind::floating ? out->floats_.push_back(0) : out->integers_.push_back(0);
    }
  }

  void add(dom::element value) {
    ++values;
    const bool wants_whole = kind != DTypeKind::string && kind != DTypeKind::floating;
    const auto is_whole = [](double number) {
      return number == std::trunc(number) && std::abs(number) < 0x1p53;
    };
    if (wants_whole && value.is_int64()) {
      out->integers_.push_back(value.get_int64().value_unsafe());
    } else if (kind == DTypeKind::string && value.is_string()) {
      out->strings_.push_back(value.get_string().value_unsafe());
    } else if (kind == DTypeKind::string && value.is_number()) {
      out->strings_.push_back(out->printed_.emplace_back(simdjson::minify(value)));
    } else if (kind == DTypeKind::floating && value.is_number()) {
      out->floats_.push_back(value.get_double().value_unsafe());
    } else if (wants_whole && value.is_bool()) {
      out->integers_.push_back(value.get_bool().value_unsafe() ? 1 : 0);
    } else if (wants_whole && value.is_double() && is_whole(value.get_double().value_unsafe())) {
      out->integers_.push_back(static_cast<std::int64_t>(value.get_double().value_unsafe()));
    } else if (value.is_object()) {
      throw DataError(
          fmt::format("'{0}' is an object. Name a value in it, as in '{0}.key'.", wanted->name));
    } else {
      throw_other_type(*wanted, simdjson::minify(value), dtype_of_element(value));
    }
  }

  JsonValue* out;
  const Field* wanted;
  DTypeKind kind;
  std::size_t rank = 0;
  std::size_t values = 0;
};

Value JsonValue::read(const JsonDocument& document, std::string_view path, const Field& wanted) {
  for (std::vector<std::uint32_t>& level : levels_) level.clear();
  lengths_.clear();
  nulls_.clear();
  integers_.clear();
  floats_.clear();
  strings_.clear();
  printed_.clear();
  Collector found{this, &wanted, kind_of(wanted.dtype)};
  found.visit(document.parsed_->root, path, 0);
  if (found.rank == 0 && !nulls_.empty()) return {};
  if (!nulls_.empty()) nulls_.resize(found.values);

  // An array that has both arrays and values in it is only counted.
  std::size_t expected = 1;
  bool is_even = true;
  for (const std::vector<std::uint32_t>& level : std::span(levels_).first(found.rank)) {
    is_even &= level.size() == expected;
    expected = std::reduce(level.begin(), level.end(), std::size_t{0});
    lengths_.insert(lengths_.end(), level.begin(), level.end());
  }
  Cell cell{.rank = static_cast<std::uint8_t>(is_even && expected == found.values ? found.rank : 1),
            .lengths = lengths_,
            .nulls = nulls_,
            .strings = strings_};
  if (found.kind != DTypeKind::string) {
    const bool floats = found.kind == DTypeKind::floating;
    cell.dtype = floats ? DType::float64 : DType::int64;
    cell.numbers = floats ? std::as_bytes(std::span(floats_)) : std::as_bytes(std::span(integers_));
  }
  return value_.read(cell, wanted);
}

std::string with_json_number(std::string_view text, std::string_view path, std::int64_t number) {
  dom::parser parser;
  return with_number_at(parse_json(parser, text), path, number);
}

}  // namespace stoker::detail
