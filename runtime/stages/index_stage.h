#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/source_order.h"

namespace stoker::detail {

/// Counts out an indexed source's indices, epoch after epoch. A map after it fetches the records.
///
/// If the source needs an index, the first jobs build it. Until the size is known, from that or
/// from a restored state, it counts as 0 and the position is an epoch's number.
class IndexStage final : public Producer<std::uint64_t> {
 public:
  struct Work {
    Room room;
    Chunk<std::uint64_t> indices;
    bool finished = false;
  };
  struct IndexStep {
    std::size_t step = 0;
  };
  struct Sizing {
    std::uint64_t size = 0;
    std::size_t held_bytes = 0;
  };

  template <class T>
  IndexStage(const std::shared_ptr<IndexedSource<T>>& source, const SourceOptions& options)
      : Producer({.name = "order", .urgent = true}),
        source_(source),
        identify_(std::bind_front(&IndexedSource<T>::identify, source)),
        build_index_(std::bind_front(&IndexedSource<T>::build_index, source)),
        get_size_(std::bind_front(&IndexedSource<T>::size, source)),
        index_steps_(source->index_steps()),
        num_epochs_(options.num_epochs),
        sampler_(options.sampler) {
    if (index_steps_ == 0) {
      size_ = source->size();
      return;
    }
    traits.execution = index_steps_ == 1 ? Execution::blocking : Execution::adaptive;
    traits.concurrency = options.num_readers;
  }

  void start(const Settings& settings) override;
  bool update() override { return false; }
  bool ready() const override {
    return next_step_ < index_steps_ || (running == 0 && output_.wants_refill());
  }
  std::size_t held_bytes() const override { return held_bytes_; }

  std::unique_ptr<Job> claim() override;
  void run(IndexStep& work, const std::stop_token& stop) { build_index_(work.step, stop); }
  static void commit(IndexStep& /*work*/, double /*seconds*/) {}
  void run(Sizing& sizing, const std::stop_token& stop);
  void commit(Sizing& sizing, double seconds);
  void run(Work& work, const std::stop_token& stop);
  void commit(Work& work, double seconds);

  Progress save(const Progress& output, StateWriter& state) const override;
  void restore(StateReader& state) override;
  std::optional<std::uint64_t> epoch_of_other(const StateReader& state) override;
  void restart(std::uint64_t epoch, const StateReader* state) override;

 private:
  std::uint64_t epoch_length() const;
  std::uint64_t drawn_index(std::uint64_t epoch, std::uint64_t position) const;

  std::shared_ptr<Source> source_;
  std::uint64_t size_ = 0;
  std::function<Identity(std::uint64_t)> identify_;
  std::function<void(std::size_t, const std::stop_token&)> build_index_;
  std::function<std::uint64_t()> get_size_;
  std::size_t index_steps_;  // 0 once the size is known.
  std::size_t next_step_ = 0;
  std::uint64_t num_epochs_;
  std::shared_ptr<const Sampler> sampler_;
  std::uint64_t seed_ = 0;
  std::size_t memory_budget_ = 0;
  std::size_t held_bytes_ = 0;
  mutable std::mutex sizing_;  // Learning the size changes these two, which `save` reads.
  SourceOrder order_;
  Replay replay_;
  std::uint64_t emitted_ = 0;  // The job's.
};

}  // namespace stoker::detail
