#include "stoker/pipeline/lc0/network_layout.h"

#include <algorithm>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/lc0/input_formats.h"
#include "stoker/pipeline/lc0/stored_record.h"
#include "stoker/runtime/error.h"

namespace stoker::lc0::detail {
namespace {

void check_choice(std::string_view key, const std::string& name,
                  std::span<const std::string_view> names) {
  if (std::ranges::count(names, name) > 0) return;
  stoker::detail::throw_unknown_name(key, name,
                                     std::vector<std::string>(names.begin(), names.end()));
}

void check_range(std::string_view key, std::int64_t value, std::int64_t least, std::int64_t most) {
  if (value >= least && value <= most) return;
  throw ConfigError(fmt::format("{} is {}, but must be {} to {}.", key, value, least, most));
}

void check_divides(std::string_view key, std::int64_t value, std::string_view whole_key,
                   std::int64_t whole) {
  if (value > 0 && whole % value == 0) return;
  throw ConfigError(
      fmt::format("{} is {}, but must divide {}, which is {}.", key, value, whole_key, whole));
}

Place below(Place place, std::uint64_t field, std::size_t index = 0) {
  place.push_back({field, index});
  return place;
}

class Layout {
 public:
  explicit Layout(const NetworkOptions& options) : options_(&options) {
    const std::int64_t filters = options.filters;
    add_block("input", {{input_field}}, input_planes, filters, 3);
    for (std::size_t i = 0; std::cmp_less(i, options.residual_blocks); ++i) {
      const std::string name = fmt::format("blocks.{}.", i);
      const Place block{{residual_field, i}};
      add_block(name + "first", below(block, 1), filters, filters, 3);
      add_block(name + "second", below(block, 2), filters, filters, 3);
      add_dense(name + "squeeze", below(block, 3), 1, filters, filters / options.se_ratio);
      add_dense(name + "excite", below(block, 3), 3, filters / options.se_ratio, 2 * filters);
    }
    add_policy();
    add_head("value", 6, value_channels, options.value == "wdl" ? 3 : 1);
    if (options.moves_left != "none") add_head("moves_left", 12, moves_left_channels, 1);
  }

  std::vector<StoredTensor> tensors;

 private:
  void add(std::string name, Shape shape, const Place& message, std::uint64_t field) {
    tensors.push_back({std::move(name), std::move(shape), below(message, field)});
  }

  // A layer's bias is in the field after its weight.
  void add_layer(const std::string& name, const Place& message, std::uint64_t field,
                 const Shape& shape) {
    add(name + ".weight", shape, message, field);
    add(name + ".bias", {shape.front()}, message, field + 1);
  }

  void add_dense(const std::string& name, const Place& message, std::uint64_t field,
                 std::int64_t inputs, std::int64_t outputs) {
    add_layer(name, message, field, {outputs, inputs});
  }

  void add_block(const std::string& name, const Place& message, std::int64_t inputs,
                 std::int64_t outputs, std::int64_t kernel) {
    add(name + ".conv.weight", {outputs, inputs, kernel, kernel}, message, 1);
    add(name + ".norm.running_mean", {outputs}, message, 3);
    add(name + ".norm.running_var", {outputs}, message, 4);
    add_layer(name + ".norm", message, 5, {outputs});
  }

  void add_head(const std::string& name, std::uint64_t field, std::int64_t channels,
                std::int64_t outputs) {
    add_block(name + ".block", {{field}}, options_->filters, channels, 1);
    add_dense(name + ".hidden", {}, field + 1, channels * squares, head_width);
    add_dense(name + ".out", {}, field + 3, head_width, outputs);
  }

  void add_policy() {
    const std::int64_t filters = options_->filters;
    if (options_->policy == "convolution") {
      add_block("policy.block", {{11}}, filters, filters, 3);
      add_layer("policy.out", {{3}}, 1, {policy_planes, filters, 3, 3});
    } else if (options_->policy == "classical") {
      add_block("policy.block", {{3}}, filters, options_->policy_channels, 1);
      add_dense("policy.out", {}, 4, options_->policy_channels * squares, policy_moves);
    } else {
      const std::int64_t width = options_->pol_embedding_size;
      add_dense("policy.embedding", {}, 4, filters, width);
      add_dense("policy.query", {}, 17, width, options_->policy_d_model);
      add_dense("policy.key", {}, 19, width, options_->policy_d_model);
      for (std::size_t i = 0; std::cmp_less(i, options_->pol_encoder_layers); ++i) add_encoder(i);
      add("policy.promotion.weight", {4, options_->policy_d_model}, {}, 22);
    }
  }

  void add_encoder(std::size_t index) {
    const std::string name = fmt::format("policy.encoders.{}.", index);
    const Place layer{{encoder_field, index}};
    const std::int64_t width = options_->pol_embedding_size;
    const std::int64_t inner = options_->pol_encoder_d_model;
    add_dense(name + "query", below(layer, 1), 1, width, inner);
    add_dense(name + "key", below(layer, 1), 3, width, inner);
    add_dense(name + "value", below(layer, 1), 5, width, inner);
    add_dense(name + "out", below(layer, 1), 7, inner, width);
    add_layer(name + "norm1", layer, 2, {width});
    add_dense(name + "dense1", below(layer, 4), 1, width, options_->pol_encoder_dff);
    add_dense(name + "dense2", below(layer, 4), 3, options_->pol_encoder_dff, width);
    add_layer(name + "norm2", layer, 5, {width});
  }

  const NetworkOptions* options_;
};

}  // namespace

NetworkOptions checked(NetworkOptions options) {
  constexpr std::int64_t widest = 16'384;
  constexpr std::int64_t deepest = 1024;
  check_choice("policy", options.policy, policy_names);
  check_choice("value", options.value, value_names);
  check_choice("moves_left", options.moves_left, moves_left_names);
  check_choice("default_activation", options.default_activation, activation_names);
  if (find_input_format(options.input_format) == nullptr) {
    throw ConfigError(fmt::format("there is no input format {}.", options.input_format));
  }
  check_range("filters", options.filters, 1, widest);
  check_range("residual_blocks", options.residual_blocks, 1, deepest);
  check_divides("se_ratio", options.se_ratio, "filters", options.filters);
  if (options.policy == "classical")
    check_range("policy_channels", options.policy_channels, 1, widest);
  if (options.policy != "attention") return options;

  const auto complete = [](std::string_view key, std::int64_t& width, std::int64_t otherwise) {
    if (width == 0) width = otherwise;
    check_range(key, width, 1, 2 * widest);
  };
  complete("pol_embedding_size", options.pol_embedding_size, options.filters);
  complete("pol_encoder_d_model", options.pol_encoder_d_model, options.filters);
  complete("pol_encoder_dff", options.pol_encoder_dff, options.filters * 3 / 2);
  complete("policy_d_model", options.policy_d_model, options.filters);
  check_range("pol_encoder_layers", options.pol_encoder_layers, 0, deepest);
  if (options.pol_encoder_layers > 0) {
    check_divides("pol_encoder_heads", options.pol_encoder_heads, "pol_encoder_d_model",
                  options.pol_encoder_d_model);
  }
  return options;
}

std::vector<StoredTensor> layout_of(const NetworkOptions& options) {
  return Layout(options).tensors;
}

}  // namespace stoker::lc0::detail
