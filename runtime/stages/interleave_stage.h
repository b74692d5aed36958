#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/read_stage.h"
#include "stoker/runtime/state/interleave_state.h"

namespace stoker::detail {

/// Merges the lanes of a ReadStage into one sequence, by the rules of `InterleaveState`.
///
/// It keeps a copy of that state at every thousandth record or so. Restoring starts from the last
/// copy before the oldest record that is still owed, and drops those that were delivered. Where the
/// files change, it starts no earlier than that record's epoch, since older files may be gone.
template <class T>
class InterleaveStage final : public Producer<T> {
 public:
  struct Work {
    Room room;
    std::vector<Lane<T>*> waiting;  // Lanes with no slot yet, in order.
    std::size_t given_slots = 0;    // How many of them have got a slot.
    Chunk<T> records;
    std::vector<InterleaveState> copies;
    std::vector<EpochLists::Start> starts;
    std::vector<Lane<T>*> used_blocks;  // One entry for each block.
    std::size_t used_bytes = 0;
    std::vector<Lane<T>*> finished_lanes;
    Lane<T>* awaited = nullptr;
    bool awaits_lane = false;
    bool finished = false;
    std::exception_ptr error;
  };

  InterleaveStage(ReadStage<T>& reads, const SourceOptions& options)
      : Producer<T>({.name = "interleave", .urgent = true}),
        reads_(&reads),
        lists_(reads.lists()),
        interleave_(options.interleave),
        num_epochs_(options.num_epochs),
        slots_(std::clamp<std::size_t>(reads.most_files(), 1, interleave_)) {
    begin_epoch();
    copies_.push_back(state_);
  }

  bool update() override { return false; }

  bool ready() const override {
    const bool stalled = awaited_ != nullptr && awaited_->arrived.empty() && !awaited_->ended;
    if (awaits_lane_ && !reads_->has_waiting_lane()) return false;
    return !stalled && this->output_.wants_refill();
  }

  std::unique_ptr<Job> claim() override {
    Work work{this->output_.room()};
    for (const auto& lane : reads_->lanes()) {
      std::ranges::move(lane->arrived, std::back_inserter(lane->held));
      lane->arrived.clear();
      lane->held_all = lane->ended;
      if (!lane->has_slot) work.waiting.push_back(lane.get());
    }
    return make_job(*this, std::move(work));
  }

  void run(Work& work, const std::stop_token& /*stop*/) {
    work.finished = state_.epoch >= num_epochs_;
    work.records.elements.reserve(std::min(work.room.elements, last_chunk_ * 2));
    while (!work.finished && !work.room.filled_by(work.records) && take_turn(work)) {
    }
    last_chunk_ = work.records.size();
  }

  void commit(Work& work, double /*seconds*/) {
    for (std::size_t i = 0; i < work.given_slots; ++i) work.waiting[i]->has_slot = true;
    for (Lane<T>* lane : work.used_blocks) --lane->blocks;
    awaited_ = work.awaited;
    awaits_lane_ = work.awaits_lane;
    for (const EpochLists::Start& start : work.starts)
      this->log_later([this, start] { lists_->add(start); });
    reads_->release(work.used_blocks.size(), work.used_bytes, work.finished_lanes, awaited_);
    this->append_later(std::move(work.copies), copies_);
    this->output_.push(std::move(work.records));
    if (work.finished) this->output_.close(work.error);
  }

  Progress save(const Progress& output, StateWriter& state) const override {
    const Progress places = replay_.places(output);
    const auto after =
        std::ranges::upper_bound(copies_, places.oldest(), {}, &InterleaveState::place);
    InterleaveState from = *std::prev(after);
    if (lists_ != nullptr) {
      const EpochLists::Start start = lists_->start_before(places.oldest());
      if (start.epoch > from.epoch) from = at_start(start);
    }
    state.section("files");
    reads_->order().save(state);
    state.setting("interleave", interleave_);
    from.save(state);
    Replay::save(places, state);
    if (lists_ != nullptr) lists_->save(from.epoch, places.next, state);
    return {};
  }

  void restore(StateReader& state) override {
    load(state);
    resume();
  }

  std::optional<std::uint64_t> epoch_of_other(const StateReader& state) override {
    const std::optional<std::uint64_t> epoch = reads_->order().epoch_of_other(state);
    return !epoch && lists_ != nullptr ? epoch_with_files_gone(state) : epoch;
  }

  void restart(std::uint64_t epoch, const StateReader* /*state*/) override {
    state_ = at_start({.epoch = epoch});
    replay_ = {};
    if (lists_ != nullptr) lists_->begin_at({.epoch = epoch});
    resume();
  }

  std::uint64_t trim(std::uint64_t ordinal) override {
    while (copies_.size() > 1 && copies_[1].place <= replay_.place(ordinal)) copies_.pop_front();
    if (lists_ != nullptr) lists_->trim(replay_.place(ordinal));
    return 0;
  }

 private:
  static constexpr std::uint64_t records_between_copies = 1024;
  // Sampling that keeps one record in a thousand is all but sure to find one among these.
  static constexpr std::uint64_t most_passed_over = 100'000;

  InterleaveState at_start(const EpochLists::Start& start) const {
    return {.place = start.place, .epoch = start.epoch, .slots = std::vector<FileCursor>(slots_)};
  }

  void load(StateReader& state) {
    state.section("files");
    reads_->order().restore(state);
    state.setting("interleave", interleave_);
    state_.restore(state, reads_->most_files(), interleave_);
    replay_.restore(state);
    StateReader::require(state_.place <= replay_.place(0));
    if (lists_ == nullptr) return;
    lists_->begin_at({state_.place, state_.epoch});
    lists_->restore(state);
    StateReader::require(lists_->has(state_.epoch) || replay_.places({}).next == state_.place);
  }

  void resume() {
    copies_ = {state_};
    epoch_place_ = state_.place;
    lanes_ = reads_->resume(state_);
    files_ = state_.next_position > 0 ? reads_->files() : reads_->most_files();
  }

  std::optional<std::uint64_t> epoch_with_files_gone(StateReader state) {
    try {
      load(state);
      return std::nullopt;
    } catch (const FilesGone&) {
      return state_.epoch;
    }
  }

  void begin_epoch() {
    state_ = at_start({state_.place, state_.epoch});
    lanes_.assign(slots_, nullptr);
    files_ = reads_->most_files();
  }

  void end_epoch(Work& work) {
    empty_epochs_ = state_.epoch_has_records ? 0 : empty_epochs_ + 1;
    if (empty_epochs_ >= reads_->cycle()) work.error = reads_->order().no_records();
    const bool kept_none = std::exchange(epoch_place_, state_.place) == state_.place;
    passed_over_ = kept_none ? passed_over_ + epoch_records_ : 0;
    epoch_records_ = 0;
    if (passed_over_ >= most_passed_over && num_epochs_ == endless) {
      work.error = reads_->order().none_kept(passed_over_);
    }
    work.finished = work.error || ++state_.epoch >= num_epochs_;
    begin_epoch();
    if (lists_ != nullptr) work.starts.push_back({state_.place, state_.epoch});
  }

  // Returns false when it cannot go on without more from the reads.
  bool take_turn(Work& work) {
    Lane<T>* lane = lanes_[state_.turn];
    if (lane == nullptr) return fill_slot(work);
    if (!lane->held.empty()) {
      take_record(*lane, work);
    } else if (lane->held_all && lane->error) {
      work.error = lane->error;
      work.finished = true;
    } else if (lane->held_all) {
      state_.epoch_has_records |= lane->next.record > 0;  // Sampling may have kept none.
      epoch_records_ += lane->next.record;
      work.finished_lanes.push_back(lane);
      lanes_[state_.turn] = nullptr;
      state_.slots[state_.turn] = {};
    } else {
      work.awaited = lane;
    }
    return work.awaited == nullptr;
  }

  bool fill_slot(Work& work) {
    if (state_.next_position < files_) {
      work.awaits_lane = work.given_slots == work.waiting.size();
      if (work.awaits_lane) return false;
      lanes_[state_.turn] = work.waiting[work.given_slots++];
      files_ = lanes_[state_.turn]->files_in_epoch;
      state_.slots[state_.turn] = {.position = state_.next_position++};
      return true;
    }
    const auto turn = static_cast<std::ptrdiff_t>(state_.turn);
    lanes_.erase(lanes_.begin() + turn);
    state_.slots.erase(state_.slots.begin() + turn);
    if (state_.turn == lanes_.size()) state_.turn = 0;
    if (lanes_.empty()) end_epoch(work);
    return true;
  }

  [[gnu::always_inline]] void take_record(Lane<T>& lane, Work& work) {
    ReadBlock<T>& block = lane.held.front();
    Element<T>& record = block.records.elements[lane.cursor];
    prefetch<Element<T>>(block.records.elements, lane.cursor + 3);
    __builtin_prefetch(&block.resume_offsets[std::min(lane.cursor + 8, block.records.size() - 1)]);
    FileCursor& slot = state_.slots[state_.turn];
    slot.record = record.identity.record + 1;
    slot.offset = block.resume_offsets[lane.cursor];
    if (slot.offset == FileCursor::none) slot = {};
    if (state_.place == replay_.place(emitted_)) {
      work.records.add(std::move(record));
      ++emitted_;
    }
    if (++lane.cursor == block.records.size()) {
      work.used_blocks.push_back(&lane);
      work.used_bytes += block.records.bytes;
      lane.cursor = 0;
      lane.held.pop_front();
    }
    state_.epoch_has_records = true;
    if (++state_.turn == lanes_.size()) state_.turn = 0;
    if (++state_.place % records_between_copies == 0) work.copies.push_back(state_);
  }

  ReadStage<T>* reads_;
  EpochLists* lists_;
  std::size_t interleave_;
  std::uint64_t num_epochs_;
  std::size_t slots_;
  Replay replay_;
  std::deque<InterleaveState> copies_;
  Lane<T>* awaited_ = nullptr;
  bool awaits_lane_ = false;

  // Only the running job touches these members.
  InterleaveState state_;
  std::vector<Lane<T>*> lanes_;  // One for each slot.
  std::size_t files_ = 0;        // This epoch's number of files, once it has opened one.
  std::uint64_t emitted_ = 0;
  std::uint64_t epoch_place_ = 0;
  std::uint64_t epoch_records_ = 0;
  std::uint64_t passed_over_ = 0;   // The records of the whole epochs since one was last kept.
  std::uint64_t empty_epochs_ = 0;  // How many have come in a row.
  std::size_t last_chunk_ = 0;
};

}  // namespace stoker::detail
