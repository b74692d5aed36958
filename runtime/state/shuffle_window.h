#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "stoker/runtime/random.h"

namespace stoker::detail {

/// The shuffle's algorithm. Before each draw, its user adds arrivals for as long as the window
/// `admits` them. It never mixes epochs, so it drains at the end of each.
template <class Item>
class Window {
 public:
  Window() = default;
  Window(std::size_t size, std::uint64_t key) : size_(size), key_(key), random_{key, 0} {}

  /// Goes on with `items` in the middle of an epoch.
  void resume(std::vector<Item> items, std::uint64_t epoch, std::uint64_t draws) {
    items_ = std::move(items);
    begin(epoch);
    random_.discard(draws_ = draws);
  }

  bool full() const noexcept { return items_.size() >= size_; }
  bool admits(std::uint64_t epoch) const noexcept {
    return !full() && (epoch == epoch_ || items_.empty());
  }

  void add(Item&& item, std::uint64_t epoch) {
    if (epoch != epoch_) begin(epoch);
    items_.push_back(std::move(item));
  }

  /// Passes a random item to `take`, and moves the last into its place.
  template <class Take>
  void draw(Take take) {
    ++draws_;
    const std::size_t drawn = random_.below(items_.size());
    if constexpr (sizeof(Item) > sizeof(std::uint64_t)) load_ahead();
    take(std::move(items_[drawn]));
    if (drawn + 1 < items_.size()) items_[drawn] = std::move(items_.back());
    items_.pop_back();
  }

  const std::vector<Item>& items() const noexcept { return items_; }
  std::size_t size_when_full() const noexcept { return size_; }
  std::uint64_t epoch() const noexcept { return epoch_; }
  std::uint64_t draws() const noexcept { return draws_; }

 private:
  // The window's size seldom changes, so the place of a later draw can be predicted.
  void load_ahead() const noexcept {
    Random later = random_;
    later.discard(15);
    const auto* bytes = reinterpret_cast<const char*>(&items_[later.below(items_.size())]);
    __builtin_prefetch(bytes);
    __builtin_prefetch(bytes + sizeof(Item) - 1);
  }

  void begin(std::uint64_t epoch) noexcept {
    epoch_ = epoch;
    draws_ = 0;
    random_ = Random{key_, epoch};
  }

  std::size_t size_ = 1;
  std::uint64_t key_ = 0;
  Random random_{0};
  std::uint64_t epoch_ = 0;
  std::uint64_t draws_ = 0;
  std::vector<Item> items_;
};

}  // namespace stoker::detail
