#include "stoker/pipeline/features/values.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

std::int64_t fixed_count(std::span<const std::int64_t> shape) {
  return std::abs(std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()));
}

void check_steps(const FeatureSpec& feature, std::span<const std::int64_t> steps) {
  const Shape& shape = feature.wanted.shape;
  const auto mismatch = [&](const std::string& found) {
    return DataError(
        fmt::format("the feature list '{}' should be {}, with the steps as its first axis, but {}",
                    feature.wanted.name, type_and_shape(feature), found));
  };
  if (shape.empty() || (shape[0] != Field::varies && shape[0] != std::ssize(steps))) {
    throw mismatch(fmt::format("it has {} steps", steps.size()));
  }
  if (feature.has_ragged_steps()) return;
  const std::int64_t each = fixed_count(std::span(shape).subspan(1));
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (steps[step] != each)
      throw mismatch(fmt::format("step {} has {} values", step, steps[step]));
  }
}

}  // namespace

FeatureValues::FeatureValues(std::vector<FeatureSpec> features, const DataInfo& data)
    : features_(std::move(features)), values_(features_.size()) {
  for (const FeatureSpec& feature : features_) {
    wanted_.push_back(feature.wanted);
    memory_.push_back({{feature.default_strings.begin(), feature.default_strings.end()}});
  }
  reader_ = data.encoding->reader(data, wanted_);
}

void FeatureValues::resolve_shape(const FeatureSpec& feature, Value& value, Memory& memory) {
  const auto count = static_cast<std::int64_t>(value.size());
  const Shape& wanted = feature.wanted.shape;
  if (feature.has_ragged_steps()) {
    memory.only_step = count;
    if (!value.is_sequence) value.steps = {&memory.only_step, count > 0 ? 1U : 0U};
    memory.shape = {std::ssize(value.steps),
                    value.steps.empty() ? 0 : std::ranges::max(value.steps)};
    value.shape = memory.shape;
    return;
  }
  if (value.shape.size() != wanted.size()) {
    memory.shape = wanted;
    std::ranges::replace(memory.shape, Field::varies,
                         count / std::max<std::int64_t>(fixed_count(wanted), 1));
    value.shape = memory.shape;
  }
  if (fixed_count(value.shape) == count) return;
  throw DataError(fmt::format("the feature '{}' should be {}, but has {} values{}",
                              feature.wanted.name, type_and_shape(feature), count,
                              count == 0 ? ". Give it a default, as in name:int64=0." : ""));
}

// The default fills the nulls within a list, if it is one value.
void FeatureValues::fill_nulls(const FeatureSpec& feature, Value& value, Memory& memory) {
  const std::size_t width = size_of(feature.dtype);
  const auto fill =
      std::span(feature.default_numbers).first(std::min(width, feature.default_numbers.size()));
  const bool is_one_value =
      feature.has_strings()
          ? !memory.default_strings.empty() &&
                std::ranges::count(memory.default_strings, memory.default_strings[0]) ==
                    std::ssize(memory.default_strings)
          : !fill.empty() && std::ranges::equal(std::span(feature.default_numbers).subspan(width),
                                                std::span(feature.default_numbers)
                                                    .first(feature.default_numbers.size() - width));
  if (!is_one_value) {
    throw DataError(
        fmt::format("the list '{}' has a null in it, which only a default of one value can fill",
                    feature.wanted.name));
  }
  if (feature.has_strings()) {
    memory.strings.assign(value.strings.begin(), value.strings.end());
    value.strings = memory.strings;
  } else {
    memory.numbers.resize(value.size() * width);
    convert_numbers(value.dtype, value.bytes, feature.dtype, memory.numbers, feature.wanted.name);
    value.dtype = feature.dtype;
    value.bytes = memory.numbers;
  }
  for (std::size_t i = 0; i < value.nulls.size(); ++i) {
    if (value.nulls[i] == 0) continue;
    if (feature.has_strings()) {
      memory.strings[i] = memory.default_strings[0];
    } else {
      std::ranges::copy(fill, &memory.numbers[i * width]);
    }
  }
}

std::span<const Value> FeatureValues::read(const Record& record) {
  reader_->read(record, values_);
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const FeatureSpec& feature = features_[i];
    Value& value = values_[i];
    if (!value.found && !feature.wanted.is_optional) {
      throw DataError(fmt::format("{} It is wanted as {}, with no default.",
                                  reader_->why_missing(record, feature.wanted),
                                  type_and_shape(feature)));
    }
    if (feature.is_image()) continue;
    if (value.is_sequence) check_steps(feature, value.steps);
    const bool is_empty = value.is_sequence ? value.steps.empty() : value.size() == 0;
    if (is_empty && feature.wanted.is_optional) {
      value = feature.has_strings()
                  ? Value::of_strings(memory_[i].default_strings)
                  : Value{.found = true, .dtype = feature.dtype, .bytes = feature.default_numbers};
    }
    if (feature.has_strings() != (value.dtype == DType::string)) {
      throw DataError(fmt::format("the feature '{}' should be {}, but is stored as {}",
                                  feature.wanted.name, type_and_shape(feature),
                                  to_string(value.dtype)));
    }
    if (!value.nulls.empty()) fill_nulls(feature, value, memory_[i]);
    resolve_shape(feature, value, memory_[i]);
  }
  return values_;
}

}  // namespace stoker::detail
