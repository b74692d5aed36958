#include "stoker/trainer/lc0/moves.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace stoker::lc0::detail {
namespace {

// The distance that a move covers, in files and in ranks.
using Offset = std::pair<int, int>;

constexpr std::array<Offset, 8> directions{
    {{0, 1}, {1, 1}, {1, 0}, {1, -1}, {0, -1}, {-1, -1}, {-1, 0}, {-1, 1}}};
constexpr std::array<Offset, 8> jumps{
    {{1, 2}, {2, 1}, {2, -1}, {1, -2}, {-1, -2}, {-2, -1}, {-2, 1}, {-1, 2}}};

Offset offset_of(const Move& move) {
  return {move.to % 8 - move.from % 8, move.to / 8 - move.from / 8};
}

std::int64_t place_in(std::string_view pieces, char piece) {
  return static_cast<std::int64_t>(pieces.find(piece));
}

}  // namespace

std::vector<Move> policy_move_list() {
  std::vector<Move> moves;
  for (int from = 0; from < 64; ++from) {
    for (int to = 0; to < 64; ++to) {
      const auto [files, ranks] = offset_of({from, to});
      const bool slides = files == 0 || ranks == 0 || std::abs(files) == std::abs(ranks);
      if (from != to && (slides || std::abs(files * ranks) == 2)) moves.push_back({from, to});
    }
  }
  for (int file = 0; file < 8; ++file) {
    for (int to = std::max(file - 1, 0); to <= std::min(file + 1, 7); ++to) {
      for (const char piece : {'q', 'r', 'b'}) moves.push_back({48 + file, 56 + to, piece});
    }
  }
  return moves;
}

std::int64_t convolution_plane(const Move& move) {
  const auto [files, ranks] = offset_of(move);
  if (move.promotion != 0) return 64 + 3 * (files + 1) + place_in("rbq", move.promotion);
  if (const auto* jump = std::ranges::find(jumps, Offset(files, ranks)); jump != jumps.end()) {
    return 56 + (jump - jumps.begin());
  }
  const int distance = std::max(std::abs(files), std::abs(ranks));
  const auto* direction = std::ranges::find(directions, Offset(files / distance, ranks / distance));
  return 7 * (direction - directions.begin()) + distance - 1;
}

std::int64_t attention_index(const Move& move) {
  if (move.promotion == 0) return 64 * move.from + move.to;
  return 64 * 64 + 24 * (move.from % 8) + 3 * (move.to % 8) + place_in("qrb", move.promotion);
}

}  // namespace stoker::lc0::detail
