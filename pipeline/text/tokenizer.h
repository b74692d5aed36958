#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string_view>
#include <vector>

#include "stoker/runtime/options.h"

namespace stoker::text {

/// Below 2^31.
using Token = std::uint32_t;

/// Turns text into tokens. Stoker has none of its own: wrap the one that the model was made with.
/// Give it in `InputOptions::tokens`, or in the `Options` of the functions in packing.h.
class Tokenizer {
 public:
  struct Traits {
    /// What goes around each whole document, such as a token for its beginning.
    std::vector<Token> before;
    std::vector<Token> after;
    /// The default for `Options::eos_token`.
    std::optional<Token> eos_token;
    /// How many calls of `encode` may run at once, and whether they may wait.
    std::size_t concurrency = automatic;
    Execution execution = Execution::compute;
    /// Tells it from other tokenizers, so that a state that was saved with another is refused.
    std::uint64_t fingerprint = 0;
  };

  virtual ~Tokenizer() = default;

  virtual Traits traits() const { return {}; }

  /// Gives the tokens of each of many texts, which are UTF-8, and adds no special ones. A text's
  /// tokens must follow from it alone. If it throws, the texts are tried one by one, so that the
  /// error takes the place of the right record. A DataError marks that record as bad.
  virtual std::vector<std::vector<Token>> encode(std::span<const std::string_view> texts,
                                                 const std::stop_token& stop) const = 0;
};

}  // namespace stoker::text
