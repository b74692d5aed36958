#include "stoker/pipeline/features/specification.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

// At the commas that stand outside brackets.
std::vector<std::string_view> items_in(std::string_view list) {
  std::vector<std::string_view> items;
  if (trim(list).empty()) return items;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= list.size(); ++i) {
    if (i == list.size() || (list[i] == ',' && depth == 0)) {
      items.push_back(trim(list.substr(start, i - start)));
      start = i + 1;
    } else if (list[i] == '[' || list[i] == ']') {
      depth += list[i] == '[' ? 1 : -1;
    }
  }
  return items;
}

std::vector<std::string_view> items_in_brackets(std::string_view text) {
  if (!text.ends_with(']')) throw ConfigError("a ] is missing at the end of " + std::string(text));
  return items_in(text.substr(1, text.size() - 2));
}

void set_type(std::string_view word, FeatureSpec& feature) {
  if (word == "boxes" || word == "keypoints") {
    feature.target = word == "boxes" ? FieldRole::boxes : FieldRole::keypoints;
    feature.wanted.dtype = feature.dtype = DType::float32;
    feature.wanted.shape = {Field::varies};
    feature.wanted.is_optional = true;  // An image may have no objects.
    return;
  }
  if (word == "mask") feature.target = FieldRole::mask;
  feature.decodes = word == "image" || word == "mask";
  if (feature.decodes) feature.wanted.role = FieldRole::image;
  if (word == "string") feature.wanted.role = FieldRole::text;
  const bool is_bytes = feature.decodes || word == "bytes";
  const std::optional<DType> named = dtype_named(word == "float" ? "float32" : word);
  if (!is_bytes && !named) {
    std::vector<std::string> names{"bytes", "image", "mask", "boxes", "keypoints"};
    for (int i = 0; i <= static_cast<int>(DType::string); ++i)
      names.emplace_back(to_string(static_cast<DType>(i)));
    throw_unknown_name("type", word, names);
  }
  feature.wanted.dtype = is_bytes ? DType::string : *named;
  feature.dtype = is_bytes ? DType::uint8 : *named;
}

void set_shape(std::string_view text, FeatureSpec& feature) {
  Shape& shape = feature.wanted.shape;
  std::int64_t count = 1;
  for (const std::string_view axis : items_in_brackets(text)) {
    std::int64_t& length = shape.emplace_back(Field::varies);
    if (axis == "?" || axis == "-1" || axis == "None") continue;
    length = number_in<std::int64_t>(axis).value_or(0);
    if (length < 1 || __builtin_mul_overflow(count, length, &count) || count > INT32_MAX) {
      throw ConfigError("an axis is ? or at least 1, and a shape has under 2^31 values");
    }
  }
  feature.has_lengths =
      feature.has_strings() ? !shape.empty() : shape == Shape{Field::varies, Field::varies};
  if (!feature.has_ragged_steps() && std::ranges::count(shape, Field::varies) > 1) {
    throw ConfigError("only one axis can vary, but for the [?,?] of a feature list of numbers");
  }
}

// Appends it to `numbers` as a `dtype`, and returns it.
double add_number(std::string_view text, DType dtype, std::vector<std::byte>& numbers) {
  const std::string word = lower_case(text.starts_with('+') ? text.substr(1) : text);
  std::optional<long double> number = number_in<double>(word);
  if (const auto whole = number_in<std::int64_t>(word)) number = *whole;
  if (const auto whole = number_in<std::uint64_t>(word)) number = *whole;
  if (word == "true" || word == "false") number = word == "true" ? 1 : 0;
  numbers.resize(numbers.size() + size_of(dtype));
  if (!number || !store_number(*number, dtype, &numbers[numbers.size() - size_of(dtype)]))
    throw ConfigError(fmt::format("'{}' is no {}", text, to_string(dtype)));
  return static_cast<double>(*number);
}

// One value fills a fixed shape.
void set_default(std::string_view text, FeatureSpec& feature) {
  Shape fixed = feature.wanted.shape;
  const bool varies = std::erase(fixed, Field::varies) > 0;
  const std::size_t count = element_count(fixed);
  const bool is_list =
      text.starts_with('[') && (!feature.has_strings() || !feature.wanted.shape.empty());
  const auto values = is_list ? items_in_brackets(text) : std::vector(count, text);
  if (varies ? values.size() % count != 0 : values.size() != count) {
    throw ConfigError(fmt::format("a default of {} values does not fit the shape", values.size()));
  }
  feature.wanted.is_optional = true;
  if (feature.has_strings()) {
    feature.default_strings.assign(values.begin(), values.end());
    return;
  }
  for (const std::string_view value : values)
    add_number(value, feature.dtype, feature.default_numbers);
}

void set_pad(std::string_view text, FeatureSpec& feature) {
  if (feature.has_strings() || !feature.wanted.is_ragged())
    throw ConfigError("only numbers whose shape varies have a pad value");
  std::vector<std::byte> unused;
  feature.wanted.pad = add_number(text, feature.dtype, unused);
}

FeatureSpec parse_feature(std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::string_view left = text.substr(0, equals);
  const std::size_t colon = left.rfind(':');
  if (colon == std::string_view::npos || colon == 0) {
    throw ConfigError("write it as name:type, such as label:int64 or tokens:int64[?]");
  }
  constexpr std::string_view pad_word = "pad";
  const std::size_t pad = left.find(pad_word, colon);
  const std::string_view type = trim(left.substr(0, pad).substr(colon + 1));
  const std::size_t bracket = type.find('[');
  FeatureSpec feature{.wanted = {std::string(trim(left.substr(0, colon)))}};
  set_type(trim(type.substr(0, bracket)), feature);
  if (feature.is_target() &&
      (bracket != std::string_view::npos || pad != std::string_view::npos || left != text))
    throw ConfigError("a mask, boxes and key points have their own shape, pad value and default");
  if (bracket != std::string_view::npos) set_shape(type.substr(bracket), feature);
  if (feature.is_image() && (!feature.wanted.shape.empty() || left != text)) {
    throw ConfigError("an image has no default, and its shape is the recipe's");
  }
  if (pad != std::string_view::npos) set_pad(trim(left.substr(pad + pad_word.size())), feature);
  if (left != text) set_default(trim(text.substr(equals + 1)), feature);
  return feature;
}

}  // namespace

std::vector<FeatureSpec> parse_features(std::string_view specification) {
  std::vector<FeatureSpec> features;
  for (const std::string_view text : items_in(specification)) {
    try {
      if (!text.empty()) features.push_back(parse_feature(text));
    } catch (const ConfigError& error) {
      throw ConfigError(fmt::format("the feature '{}': {}", text, error.what()));
    }
  }
  if (features.empty()) throw ConfigError("the specification names no feature");
  return features;
}

FeatureSpec stored_feature(const Field& delivered, const Schema& stored) {
  FeatureSpec feature{.wanted = delivered, .dtype = delivered.dtype};
  if (stored[index_of(stored, delivered.name)].dtype != DType::string) return feature;
  feature.wanted.dtype = DType::string;
  feature.is_fixed_text = delivered.shape.empty() || delivered.shape.back() != Field::varies;
  if (feature.is_fixed_text) return feature;
  feature.wanted.shape.pop_back();
  feature.has_lengths = !feature.wanted.shape.empty();
  // An image file that is not decoded is no text.
  if (delivered.role == FieldRole::image) feature.dtype = DType::uint8;
  return feature;
}

std::string type_and_shape(const FeatureSpec& feature) {
  const std::string text = to_string(Field{"", feature.dtype, feature.wanted.shape}).substr(2);
  if (feature.is_image()) return feature.is_target() ? "mask" : "image";
  const std::string shape = text.substr(std::min(text.find('['), text.size()));
  return feature.has_strings() && feature.dtype == DType::uint8 ? "bytes" + shape : text;
}

}  // namespace stoker::detail
