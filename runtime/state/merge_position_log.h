#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

namespace stoker::detail {

/// Relates the places in a mix or a concat to the elements of its parts. It remembers which part
/// filled each place, from the oldest that a saved state may need.
class MergePositionLog {
 public:
  /// A point between two places.
  struct Point {
    std::uint64_t place = 0;
    /// The part that filled the place before it.
    std::size_t last_part = 0;
    /// How many elements each part had given in this run.
    std::vector<std::uint64_t> taken;
  };

  explicit MergePositionLog(std::size_t parts)
      : first_{.taken = std::vector<std::uint64_t>(parts)} {}

  void begin_at(std::uint64_t place, std::size_t last_part) noexcept {
    first_.place = place;
    first_.last_part = last_part;
  }

  /// Notes the parts that filled the next places.
  void add(std::span<const std::uint32_t> parts) {
    parts_.insert(parts_.end(), parts.begin(), parts.end());
  }

  /// The point before `place`, or the end of the log if that comes first.
  Point point_before(std::uint64_t place) const {
    Point point = first_;
    for (auto part = parts_.begin(); part != parts_.end() && point.place < place; ++part) {
      step(point, *part);
    }
    return point;
  }

  /// Drops the places before `place`, and calls `dropped(part, taken)` for each of them.
  template <class Dropped>
  void trim(std::uint64_t place, Dropped dropped) {
    for (; !parts_.empty() && first_.place < place; parts_.pop_front()) {
      step(first_, parts_.front());
      dropped(first_.last_part, first_.taken[first_.last_part]);
    }
  }

 private:
  static void step(Point& point, std::size_t part) noexcept {
    ++point.place;
    ++point.taken[part];
    point.last_part = part;
  }

  Point first_;
  std::deque<std::uint32_t> parts_;
};

}  // namespace stoker::detail
