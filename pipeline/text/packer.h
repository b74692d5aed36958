#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "stoker/pipeline/core/record.h"
#include "stoker/pipeline/text/options.h"
#include "stoker/runtime/identity.h"

namespace stoker::text::detail {

/// Some neighbouring tokens of one document.
struct Piece {
  /// The document: its place in the input, and its number of tokens.
  std::uint64_t ordinal = 0;
  Identity identity;
  Record record;
  std::uint64_t whole = 0;

  std::uint64_t begin = 0;
  std::uint64_t length = 0;
};

using Pieces = std::vector<Piece>;

/// Decides which tokens go into which row. It looks at their numbers alone.
///
/// Invariant: each open piece is the end of its document, and to add those pieces again in their
/// order makes the same open rows and closes none. A row's pieces never depend on a later row, nor
/// on an earlier one that has left. That is all that a saved position needs.
class Packer {
 public:
  Packer(std::uint64_t row_length, Packing packing) noexcept
      : row_length_(row_length), packing_(packing) {}

  /// Takes the start of `rest`, and moves its `begin` past that. It may close a row.
  std::optional<Pieces> add_some(Piece& rest);
  /// Closes the oldest open row, if there is any.
  std::optional<Pieces> close_one();

  /// In the order in which they were added.
  std::vector<const Piece*> open_pieces() const;

 private:
  struct OpenRow {
    Pieces pieces;
    std::uint64_t room = 0;
  };

  std::uint64_t row_length_;
  Packing packing_;
  std::deque<OpenRow> open_;
};

}  // namespace stoker::text::detail
