#include "stoker/runtime/stages/epoch_lists.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace stoker::detail {

void EpochLists::begin_at(const Start& start) {
  changes_.clear();
  starts_ = {start};
  end_ = restored_end_ = start.epoch;
}

const FileList& EpochLists::of(std::uint64_t epoch) const {
  const std::scoped_lock lock(mutex_);
  return *std::prev(std::ranges::upper_bound(changes_, epoch, {}, &Change::epoch))->list;
}

void EpochLists::add(std::shared_ptr<const FileList> list) {
  const std::scoped_lock lock(mutex_);
  if (changes_.empty() || changes_.back().list != list) changes_.push_back({end_, std::move(list)});
  ++end_;
}

void EpochLists::add(const Start& start) {
  if (starts_.back().place == start.place) starts_.pop_back();  // That epoch gave no record.
  starts_.push_back(start);
}

EpochLists::Start EpochLists::start_before(std::uint64_t place) const {
  return *std::prev(std::ranges::upper_bound(starts_, place, {}, &Start::place));
}

void EpochLists::trim(std::uint64_t place) {
  while (starts_.size() > 1 && starts_[1].place <= place) starts_.pop_front();
  const std::scoped_lock lock(mutex_);
  while (changes_.size() > 1 && changes_[1].epoch <= starts_.front().epoch) changes_.pop_front();
}

void EpochLists::save(std::uint64_t first_epoch, std::uint64_t end_place,
                      StateWriter& state) const {
  std::uint64_t end = std::max(first_epoch, restored_end_);
  if (end_place > starts_.front().place) end = std::max(end, start_before(end_place - 1).epoch + 1);
  state.number("listed_until", end);
  std::unique_lock lock(mutex_);
  const std::deque<Change> changes = changes_;
  lock.unlock();
  for (std::uint64_t epoch = first_epoch; epoch < end;) {
    const auto next = std::ranges::upper_bound(changes, epoch, {}, &Change::epoch);
    state.numbers("list", std::prev(next)->list->keys);
    epoch = next == changes.end() ? end : std::min(next->epoch, end);
    state.number("until", epoch);
  }
}

void EpochLists::restore(StateReader& state) {
  restored_end_ = state.number("listed_until");
  StateReader::require(restored_end_ >= end_);
  while (end_ < restored_end_) {
    const std::vector<std::uint64_t> keys = state.numbers("list");
    const std::uint64_t until = state.number("until");
    StateReader::require(!keys.empty() && until > end_ && until <= restored_end_);
    changes_.push_back({std::exchange(end_, until), source_->find(keys)});
  }
}

}  // namespace stoker::detail
