#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/source.h"
#include "stoker/runtime/stages/epoch_lists.h"
#include "stoker/runtime/stages/source_order.h"
#include "stoker/runtime/state/interleave_state.h"

namespace stoker::detail {

/// One pass over one file, with the blocks that have been read ahead of its turns.
template <class T>
struct Lane {
  FileCursor from;
  std::size_t files_in_epoch = 0;

  // Only the job that reads this file touches these two.
  std::unique_ptr<Reader<T>> reader;
  Identity next;

  // The graph's lock guards these members.
  std::deque<ReadBlock<T>> arrived;
  std::size_t blocks = 0;  // It counts both `arrived` and `held`.
  std::size_t reader_bytes = 0;
  bool reading = false;
  bool ended = false;
  std::exception_ptr error;  // It is set if the file ended through no fault of the data.
  bool has_slot = false;

  // Only the interleaving job touches these members.
  std::deque<ReadBlock<T>> held;
  std::size_t cursor = 0;  // The next record of the first held block.
  bool held_all = false;
};

/// How many files are open at most, when `slots` take turns: as many again are read ahead of their
/// turn.
constexpr std::size_t open_lanes(std::size_t slots) noexcept {
  return slots + std::max<std::size_t>(slots, 4);
}

/// Reads blocks from the files that take turns, and from those that will next, into the next epoch
/// too. The order of the reads changes nothing but speed: InterleaveStage decides the records'.
///
/// If the source has `ChangingFiles`, a job looks for each epoch's before any of them is opened.
///
/// The size of its queue counts blocks, and not records.
template <class T>
class ReadStage final : public Stage {
 public:
  struct Work {
    Lane<T>* lane = nullptr;
    std::size_t wanted_bytes = 0;
    std::size_t expected_records = 0;
    ReadBlock<T> block;
    bool ended = false;
    std::exception_ptr error;
  };
  struct Look {
    std::shared_ptr<const FileList> found;
  };

  ReadStage(std::shared_ptr<FileSource<T>> source, const SourceOptions& options)
      : Stage({.name = "read",
               .execution = options.execution,
               .concurrency = options.num_readers,
               .weight = 3}),
        source_(std::move(source)),
        files_(source_->files()),
        has_heavy_readers_(source_->has_heavy_readers()),
        interleave_(options.interleave),
        num_epochs_(options.num_epochs) {
    if (auto* changing = dynamic_cast<ChangingFiles*>(source_.get())) lists_.emplace(*changing);
    traits.max_concurrency = std::clamp<std::size_t>(most_files(), 1, interleave_);
  }

  QueueState& queue() override { return queue_; }
  SourceOrder& order() noexcept { return order_; }
  /// The most files that an epoch can have.
  std::size_t most_files() const noexcept { return lists_ ? SIZE_MAX : files_; }
  /// Null if the files never change.
  EpochLists* lists() noexcept { return lists_ ? &*lists_ : nullptr; }
  std::uint64_t cycle() const { return source_->cycle(); }
  const std::vector<std::unique_ptr<Lane<T>>>& lanes() const noexcept { return lanes_; }
  bool has_waiting_lane() const noexcept { return !lanes_.empty() && !lanes_.back()->has_slot; }
  /// The number of files in the epoch whose files are being opened.
  std::size_t files() const noexcept { return files_; }

  void start(const Settings& settings) override {
    order_ = SourceOrder(*source_, lists_ ? 0 : files_, settings);
    held_bytes_ = source_->prepare(settings.source_budget());
    large_block_ = source_->largest_known_record();
  }

  /// Goes on from `state`, and returns the lane in each of its slots.
  std::vector<Lane<T>*> resume(const InterleaveState& state) {
    epoch_ = state.epoch;
    position_ = state.next_position;
    const bool listed = enter_epoch();
    StateReader::require(position_ <= (listed ? files_ : 0));
    std::vector<Lane<T>*> in_slots;
    for (const FileCursor& slot : state.slots) {
      const bool open = slot.position != FileCursor::none && epoch_ < num_epochs_;
      in_slots.push_back(open ? &add_lane(slot) : nullptr);
      if (open) in_slots.back()->has_slot = true;
    }
    return in_slots;
  }

  /// Takes back what the interleaving has used up, and learns which lane it waits for, if any.
  void release(std::size_t blocks, std::size_t bytes, const std::vector<Lane<T>*>& finished,
               Lane<T>* awaited) {
    queue_.size -= blocks;
    queue_.bytes -= bytes;
    std::erase_if(lanes_, [&](const auto& lane) {
      return std::ranges::find(finished, lane.get()) != finished.end();
    });
    awaited_ = awaited;
    stale_ = true;
  }

  bool update() override {
    needs_list_ = false;
    while (lanes_.size() < most_lanes() && most_files() > 0) {
      if (position_ > 0 && position_ == files_) {
        ++epoch_;
        position_ = 0;
      }
      if (epoch_ >= num_epochs_) break;
      needs_list_ = position_ == 0 && !enter_epoch();
      if (needs_list_) break;
      add_lane({.position = position_++});
    }
    if (std::exchange(stale_, false)) choose();
    return false;
  }

  bool ready() const override {
    if (needs_list_ && !looking_) return true;
    if (chosen_ == nullptr) return false;
    const bool awaited = chosen_ == awaited_ && chosen_->blocks == 0;
    return awaited || queue_.bytes + reserved_bytes() + bytes_for_read() <= queue_.byte_limit;
  }
  bool starved() override { return false; }
  std::size_t held_bytes() const override { return held_bytes_; }
  std::size_t reserved_bytes() const override { return running * bytes_for_read(); }

  std::unique_ptr<Job> claim() override {
    if (needs_list_ && !std::exchange(looking_, true)) return make_job(*this, Look());
    auto job = make_job(*this, Work{chosen_, block_bytes(), last_records_ + last_records_ / 8});
    chosen_->reading = true;
    choose();
    return job;
  }

  void run(Look& look, const std::stop_token& stop) { look.found = lists_->source().look(stop); }

  void commit(Look& look, double /*seconds*/) {
    lists_->add(std::move(look.found));
    looking_ = needs_list_ = false;
  }

  void run(Work& work, const std::stop_token& stop) {
    Lane<T>& lane = *work.lane;
    ReadBlock<T>& block = work.block;
    RecordSink<T> sink(block, lane.next, work.wanted_bytes, stop);
    block.records.elements.reserve(work.expected_records);
    block.resume_offsets.reserve(work.expected_records);
    try {
      if (!lane.reader) {
        lane.reader = source_->open(lane.next.file, lane.next.epoch);
        if (lane.from.record > 0 && lane.reader->seek(lane.from.offset)) {
          lane.next.record = lane.from.record;
        }
      }
      work.ended = !lane.reader->read(sink);
      drop_before(lane.from.record, block);
    } catch (const DataError&) {
      drop_before(lane.from.record, block);
      block.records.add_failure(lane.next, std::current_exception());
      block.resume_offsets.push_back(FileCursor::none);
      work.ended = true;
    } catch (...) {
      // Such an error may not recur after a restore, so it takes no place among the records.
      drop_before(lane.from.record, block);
      work.error = std::current_exception();
      work.ended = true;
    }
    if (work.ended) lane.reader.reset();
  }

  void commit(Work& work, double /*seconds*/) {
    Lane<T>& lane = *work.lane;
    size_blocks(/*waited_for=*/&lane == awaited_ && cores_idle);
    const bool has_large_record = work.block.records.bytes > 2 * work.wanted_bytes;
    large_block_ = std::max(has_large_record ? work.block.records.bytes : 0,
                            large_block_ - (large_block_ / 16));
    lane.reading = false;
    lane.ended = work.ended;
    lane.error = work.error;
    queue_.bytes -= std::exchange(lane.reader_bytes, lane.reader ? lane.reader->size_bytes() : 0);
    queue_.bytes += lane.reader_bytes;
    if (work.block.records.size() > 0) {
      if (!work.ended && work.block.records.size() > 1) last_records_ = work.block.records.size();
      ++lane.blocks;
      ++queue_.size;
      queue_.bytes += work.block.records.bytes;
      queue_.pushed += work.block.records.size();
      lane.arrived.push_back(std::move(work.block));
    }
    stale_ = true;
  }

 private:
  std::size_t slots() const noexcept { return std::min(interleave_, files_); }

  // Each open file keeps a block. With little memory, as in a mix of many parts, only one is opened
  // ahead of its turn.
  std::size_t most_lanes() const noexcept {
    const bool is_tight = queue_.byte_limit < usual_block_bytes || has_heavy_readers_;
    return is_tight ? slots() + 1 : open_lanes(slots());
  }

  // Returns false if the files of `epoch_` are not known yet.
  bool enter_epoch() {
    if (!lists_) return true;
    if (!lists_->has(epoch_)) return false;
    files_ = lists_->of(epoch_).files.size();
    order_.resize(files_);
    return true;
  }

  // Slow storage charges for each read, so blocks grow fast while the cores wait for it.
  // Otherwise they shrink slowly, towards the least that hides the wait.
  void size_blocks(bool waited_for) noexcept {
    constexpr std::size_t largest = std::size_t{6} << 20U;
    const bool slow = last_sleep_seconds > 1e-3;
    slow_reads_ = std::clamp(slow_reads_ + (slow ? 2 : -1), 0, 16);
    wanted_block_ = waited_for && slow && slow_reads_ >= 8
                        ? std::min(2 * wanted_block_, largest)
                        : std::max(wanted_block_ - wanted_block_ / 64, usual_block_bytes);
  }

  std::size_t block_bytes() const noexcept {
    const std::size_t share = queue_.byte_limit / (4 * std::max<std::size_t>(lanes_.size(), 1));
    // Blocks come in few sizes, so that their buffers can be used again.
    return std::bit_floor(std::clamp<std::size_t>(share, 4096, wanted_block_));
  }

  // A block has at least one record, whose size only reading shows, and a reader may copy it once.
  std::size_t bytes_for_read() const noexcept { return std::max(block_bytes(), 2 * large_block_); }

  Lane<T>& add_lane(const FileCursor& from) {
    Lane<T>& lane = *lanes_.emplace_back(std::make_unique<Lane<T>>());
    lane.from = from;
    lane.files_in_epoch = files_;
    const auto index = static_cast<std::uint32_t>(order_.at(epoch_, from.position));
    lane.next = {.file = lists_ ? lists_->of(epoch_).files[index] : index, .epoch = epoch_};
    stale_ = true;
    return lane;
  }

  // The awaited lane goes first, then the emptiest. A lane with a slot may hold two blocks, and one
  // that is yet to get a slot, one.
  void choose() noexcept {
    chosen_ = nullptr;
    queue_.wanted = 0;
    std::size_t best = SIZE_MAX;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      Lane<T>& lane = *lanes_[i];
      const bool takes_turns = lane.has_slot || i < slots();
      const std::size_t most = takes_turns ? 2 : 1;
      queue_.wanted += lane.ended ? lane.blocks : most;
      if (lane.reading || lane.ended || lane.blocks >= most) continue;
      const std::size_t rank = takes_turns ? 1 + lane.blocks : 3;
      if (&lane == awaited_ && lane.blocks == 0) {
        best = 0;
        chosen_ = &lane;
      } else if (rank < best) {
        best = rank;
        chosen_ = &lane;
      }
    }
  }

  // A restored reader that cannot seek reads earlier records again, and this drops them.
  static void drop_before(std::uint64_t record, ReadBlock<T>& block) {
    if (block.records.size() == 0 || block.records.elements.front().identity.record >= record)
      return;
    ReadBlock<T> kept;
    for (std::size_t i = 0; i < block.records.size(); ++i) {
      if (block.records.elements[i].identity.record < record) continue;
      kept.records.add(std::move(block.records.elements[i]));
      kept.resume_offsets.push_back(block.resume_offsets[i]);
    }
    block = std::move(kept);
  }

  std::shared_ptr<FileSource<T>> source_;
  std::size_t files_;
  bool has_heavy_readers_;
  std::size_t interleave_;
  std::uint64_t num_epochs_;
  std::size_t held_bytes_ = 0;
  std::size_t wanted_block_ = usual_block_bytes;
  std::size_t large_block_ = 0;  // The largest of late that one record has filled.
  std::size_t last_records_ = 0;
  int slow_reads_ = 0;  // It rises with each slow read, and sinks with each quick one.
  SourceOrder order_;
  QueueState queue_;
  std::optional<EpochLists> lists_;
  bool needs_list_ = false;
  bool looking_ = false;

  std::vector<std::unique_ptr<Lane<T>>> lanes_;  // In the order in which they get their slots.
  std::uint64_t epoch_ = 0;                      // The epoch of the next lane.
  std::uint64_t position_ = 0;
  Lane<T>* awaited_ = nullptr;
  Lane<T>* chosen_ = nullptr;  // The lane to read next, unless `stale_`.
  bool stale_ = true;
};

}  // namespace stoker::detail
