#pragma once

#include <cmath>

#include "stoker/pipeline/lc0/network_layout.h"
#include "stoker/runtime/random.h"
#include "stoker/runtime/state/state.h"

namespace stoker::testing {

/// Weights that follow from their names, and are large enough for every layer to matter.
inline lc0::Network made_up_network(const lc0::NetworkOptions& options) {
  lc0::Network network{options};
  for (const auto& [name, shape, place] : lc0::detail::layout_of(lc0::detail::checked(options))) {
    const std::size_t count = detail::element_count(shape);
    const Array array(DType::float32, shape, Buffer(count * sizeof(float)));
    const bool is_scale =
        shape.size() == 1 && (name.ends_with(".weight") || name.ends_with("_var"));
    const bool is_fixed =
        name.ends_with("first.norm.weight") || name.ends_with("block.norm.weight");
    const double bound =
        shape.size() == 1
            ? 0.3
            : std::sqrt(4 * static_cast<double>(shape[0]) / static_cast<double>(count));
    Random random{detail::stable_hash(name)};
    for (float& value : array.as<float>()) {
      value = is_fixed ? 1 : static_cast<float>(random.uniform(-bound, bound) + (is_scale ? 1 : 0));
      if (name == "moves_left.out.bias") value += 20;
    }
    network.weights[name] = array;
  }
  return network;
}

inline lc0::NetworkOptions small_attention() {
  return {.filters = 16,
          .residual_blocks = 2,
          .policy = "attention",
          .default_activation = "mish",
          .pol_embedding_size = 24,
          .pol_encoder_layers = 2,
          .pol_encoder_heads = 4,
          .pol_encoder_d_model = 24,
          .pol_encoder_dff = 40,
          .policy_d_model = 12};
}

}  // namespace stoker::testing
