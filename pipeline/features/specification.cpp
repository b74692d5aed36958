#include "stoker/pipeline/features/specification.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/formats/example.h"
#include "stoker/pipeline/io/parse_value.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

using FeatureType = FeatureSpec::Type;

// In the order of the enumeration.
constexpr std::array<std::string_view, 4> feature_types{"int64", "float32", "bytes", "image"};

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

FeatureType feature_type(std::string_view word) {
  if (word == "float") return FeatureType::float32;
  if (word == "string") return FeatureType::bytes;
  const auto* found = std::ranges::find(feature_types, word);
  if (found != feature_types.end()) return static_cast<FeatureType>(found - feature_types.begin());
  throw_unknown_name("type", word,
                     std::vector<std::string>(feature_types.begin(), feature_types.end()));
}

void set_shape(std::string_view text, FeatureSpec& feature) {
  std::int64_t count = 1;
  for (const std::string_view axis : items_in_brackets(text)) {
    std::int64_t& length = feature.shape.emplace_back(Field::varies);
    if (axis == "?" || axis == "-1" || axis == "None") continue;
    parse_value(axis, length);
    if (length < 1 || __builtin_mul_overflow(count, length, &count) || count > INT32_MAX) {
      throw ConfigError("an axis is ? or at least 1, and a shape has under 2^31 values");
    }
  }
  const bool ragged = feature.is_ragged() && feature.type != FeatureType::bytes;
  if (!ragged && std::ranges::count(feature.shape, Field::varies) > 1) {
    throw ConfigError("only one axis can vary, but for the [?,?] of a feature list of numbers");
  }
}

template <class Number, class Parsed>
std::vector<Number> numbers_in(const std::vector<std::string_view>& texts) {
  std::vector<Number> numbers;
  for (const std::string_view text : texts) {
    Parsed value{};
    if constexpr (std::is_floating_point_v<Number>) {
      value = text == "nan" ? std::numeric_limits<Parsed>::quiet_NaN() : 0;
    }
    if (std::is_integral_v<Number> || text != "nan") parse_value(text, value);
    numbers.push_back(static_cast<Number>(value));
  }
  return numbers;
}

// One value fills a fixed shape.
void set_default(std::string_view text, FeatureSpec& feature) {
  Shape fixed = feature.shape;
  const bool varies = std::erase(fixed, Field::varies) > 0;
  const std::size_t count = element_count(fixed);
  const bool is_list =
      text.starts_with('[') && (feature.type != FeatureType::bytes || !feature.shape.empty());
  const auto values = is_list ? items_in_brackets(text) : std::vector(count, text);
  if (varies ? values.size() % count != 0 : values.size() != count) {
    throw ConfigError(fmt::format("a default of {} values does not fit the shape", values.size()));
  }
  ExampleBuilder example;
  if (feature.type == FeatureType::int64) {
    example.add_int64s("", numbers_in<std::int64_t, std::int64_t>(values));
  } else if (feature.type == FeatureType::float32) {
    example.add_floats("", numbers_in<float, double>(values));
  } else {
    example.add_bytes_list("", values);
  }
  feature.fallback = example.serialize();
}

FeatureSpec parse_feature(std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::string_view left = text.substr(0, equals);
  const std::size_t colon = left.rfind(':');
  if (colon == std::string_view::npos || colon == 0) {
    throw ConfigError("write it as name:type, such as label:int64 or tokens:int64[?]");
  }
  const std::string_view type = trim(left.substr(colon + 1));
  const std::size_t bracket = type.find('[');
  FeatureSpec feature{std::string(trim(left.substr(0, colon))),
                      feature_type(trim(type.substr(0, bracket)))};
  if (bracket != std::string_view::npos) set_shape(type.substr(bracket), feature);
  if (feature.type == FeatureType::image && (!feature.shape.empty() || left != text)) {
    throw ConfigError("an image has no default, and its shape is the recipe's");
  }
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

std::string type_and_shape(const FeatureSpec& feature) {
  std::string text(feature_types.at(static_cast<std::size_t>(feature.type)));
  for (std::size_t i = 0; i < feature.shape.size(); ++i) {
    const std::int64_t axis = feature.shape[i];
    text += (i == 0 ? "[" : ",") + (axis == Field::varies ? "?" : std::to_string(axis));
  }
  return feature.shape.empty() ? text : text + "]";
}

}  // namespace stoker::detail
