#include "stoker/pipeline/text/packer.h"

#include <algorithm>
#include <utility>

namespace stoker::text::detail {
namespace {

// It decides the order, so saved states depend on it.
constexpr std::size_t most_open_rows = 64;

}  // namespace

std::optional<Pieces> Packer::add_some(Piece& rest) {
  const std::uint64_t wanted = std::min(rest.whole - rest.begin, row_length_);
  const auto take = [&](std::uint64_t length) {
    Piece piece = rest;
    piece.length = length;
    rest.begin += length;
    return piece;
  };
  if (packing_ == Packing::first_fit && wanted == row_length_) return Pieces{take(wanted)};

  auto row = std::ranges::find_if(open_, [&](const OpenRow& open) {
    return packing_ == Packing::concat || open.room >= wanted;
  });
  // The oldest leaves, and not the fullest, so that a restored run need not go far back.
  if (row == open_.end() && open_.size() == most_open_rows) return close_one();
  if (row == open_.end()) row = open_.insert(row, {.room = row_length_});
  row->room -= row->pieces.emplace_back(take(std::min(wanted, row->room))).length;
  if (row->room > 0) return std::nullopt;
  Pieces full = std::move(row->pieces);
  open_.erase(row);
  return full;
}

std::optional<Pieces> Packer::close_one() {
  if (open_.empty()) return std::nullopt;
  Pieces oldest = std::move(open_.front().pieces);
  open_.pop_front();
  return oldest;
}

std::vector<const Piece*> Packer::open_pieces() const {
  std::vector<const Piece*> all;
  for (const OpenRow& row : open_) {
    for (const Piece& piece : row.pieces) all.push_back(&piece);
  }
  std::ranges::sort(all, {}, &Piece::ordinal);
  return all;
}

}  // namespace stoker::text::detail
