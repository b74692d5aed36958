#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "stoker/pipeline/core/array.h"

namespace stoker::lc0 {

/// The shape of an SE-ResNet, under the official trainer's names and with its defaults.
struct NetworkOptions {
  std::int64_t filters = 64;
  std::int64_t residual_blocks = 6;
  /// A divisor of `filters`.
  std::int64_t se_ratio = 4;
  /// "convolution", "classical" or "attention".
  std::string policy = "convolution";
  /// The channels of the classical policy head.
  std::int64_t policy_channels = 32;
  /// "wdl" or "classical".
  std::string value = "wdl";
  /// "v1" or "none".
  std::string moves_left = "v1";
  /// 1 to 5, 132 or 133.
  std::uint32_t input_format = 1;
  /// "relu" or "mish".
  std::string default_activation = "relu";

  /// The rest is of the attention policy. A width of 0 is `filters`, or 1.5 times that for the dff.
  std::int64_t pol_embedding_size = 0;
  std::int64_t pol_encoder_layers = 1;
  std::int64_t pol_encoder_heads = 2;
  std::int64_t pol_encoder_d_model = 0;
  std::int64_t pol_encoder_dff = 0;
  std::int64_t policy_d_model = 0;
};

/// What the engine plays with.
struct Network {
  NetworkOptions options;
  /// Float32, with PyTorch's shapes, under the names that the variables of `make_task` have:
  ///
  /// - A convolution with batch norm is `.conv` and `.norm` under `input`, `blocks.N.first`,
  ///   `blocks.N.second`, and each head's `block`.
  /// - Squeeze and excitation are `blocks.N.squeeze` and `blocks.N.excite`.
  /// - The policy is `policy.block` and `policy.out`. With attention it is `policy.embedding`,
  ///   `policy.encoders.N`, `policy.query`, `policy.key` and `policy.promotion`.
  /// - The other heads are `block`, `hidden` and `out`, under `value` and `moves_left`.
  Arrays weights;
  std::uint64_t training_steps = 0;
};

/// Writes a .pb.gz, whole or not at all, with 16 bits for each weight. Throws ConfigError if the
/// weights are not of that shape, and Error if they are not finite or it cannot write.
void write_network(const std::filesystem::path& path, const Network& network);

/// Reads a .pb.gz or a .pb. Throws ConfigError if it is missing or of another kind than an
/// SE-ResNet, and DataError if it is damaged.
Network read_network(const std::filesystem::path& path);

namespace detail {
/// By its name.
bool is_network_file(const std::filesystem::path& path);
}  // namespace detail

}  // namespace stoker::lc0
