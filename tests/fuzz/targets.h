#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/runtime/error.h"

namespace stoker::fuzz {

using Inputs = std::vector<std::string>;

/// One parser, or a few that share their code.
struct Target {
  std::string_view name;
  /// `mode` is an input's first byte, which chooses how the rest is read. It may throw Error. Any
  /// other exception is a finding.
  void (*read)(unsigned mode, std::string_view bytes);
  /// Sound inputs, for a fuzzer to start from.
  Inputs (*seeds)();
  /// The share of mutations that go to the decimal numbers in a text.
  double share_of_numbers = 0;
};

void read_tfrecord(unsigned mode, std::string_view bytes);
void read_wire(unsigned mode, std::string_view bytes);
void read_tar(unsigned mode, std::string_view bytes);
void read_idx(unsigned mode, std::string_view bytes);
void read_npy(unsigned mode, std::string_view bytes);
void read_table(unsigned mode, std::string_view bytes);
void read_tokens(unsigned mode, std::string_view bytes);
void read_annotations(unsigned mode, std::string_view bytes);
void read_lc0(unsigned mode, std::string_view bytes);
void read_state(unsigned mode, std::string_view bytes);
void read_safetensors(unsigned mode, std::string_view bytes);
void read_jpeg(unsigned mode, std::string_view bytes);
void read_index(unsigned mode, std::string_view bytes);
void read_image(unsigned mode, std::string_view bytes);

Inputs tfrecord_seeds();
Inputs wire_seeds();
Inputs tar_seeds();
Inputs idx_seeds();
Inputs npy_seeds();
Inputs table_seeds();
Inputs token_seeds();
Inputs annotation_seeds();
Inputs lc0_seeds();
Inputs state_seeds();
Inputs safetensors_seeds();
Inputs jpeg_seeds();
Inputs index_seeds();
Inputs image_seeds();

inline constexpr std::array targets{
    Target{"tfrecord", read_tfrecord, tfrecord_seeds},
    Target{"wire", read_wire, wire_seeds},
    Target{"tar", read_tar, tar_seeds, 0.2},
    Target{"idx", read_idx, idx_seeds},
    Target{"npy", read_npy, npy_seeds, 0.3},
    Target{"table", read_table, table_seeds, 0.2},
    Target{"tokens", read_tokens, token_seeds},
    Target{"annotations", read_annotations, annotation_seeds, 0.3},
    Target{"lc0", read_lc0, lc0_seeds},
    Target{"state", read_state, state_seeds, 0.8},
    Target{"safetensors", read_safetensors, safetensors_seeds, 0.4},
    Target{"jpeg", read_jpeg, jpeg_seeds},
    Target{"index", read_index, index_seeds},
    Target{"image", read_image, image_seeds},
};

inline std::string input_of(unsigned mode, std::string_view bytes) {
  return static_cast<char>(mode) + std::string(bytes);
}

/// What the parser refused the input with, or nothing if it took it.
inline std::string refusal_of(const Target& target, std::string_view input) {
  if (input.empty()) return "there is no mode";
  try {
    target.read(static_cast<unsigned char>(input.front()), input.substr(1));
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace stoker::fuzz
