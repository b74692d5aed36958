#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/source_order.h"

namespace stoker::detail {

/// Counts out an indexed source's indices, epoch after epoch. A map after it fetches the records.
///
/// If the source needs an index, the first job builds it. Until the size is known, from that or
/// from a restored state, it counts as 0 and the position is an epoch's number.
class IndexStage final : public Producer<std::uint64_t> {
 public:
  struct Work {
    Room room;
    Chunk<std::uint64_t> indices;
    bool finished = false;
  };
  struct Indexing {
    std::uint64_t size = 0;
    std::size_t held_bytes = 0;
  };

  template <class T>
  IndexStage(const std::shared_ptr<IndexedSource<T>>& source, const SourceOptions& options)
      : Producer({.name = "order", .urgent = true}),
        source_(source),
        identify_(std::bind_front(&IndexedSource<T>::identify, source)),
        num_epochs_(options.num_epochs),
        sampler_(options.sampler) {
    if (!source->needs_index()) {
      size_ = source->size();
      return;
    }
    traits.execution = Execution::blocking;
    build_index_ = [source](const std::stop_token& stop) {
      source->build_index(stop);
      return source->size();
    };
  }

  void start(const Settings& settings) override;
  bool update() override { return false; }
  bool ready() const override { return output_.wants_refill(); }
  std::size_t held_bytes() const override { return held_bytes_; }

  std::unique_ptr<Job> claim() override;
  void run(Indexing& indexing, const std::stop_token& stop);
  void commit(Indexing& indexing, double seconds);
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
  std::function<std::uint64_t(const std::stop_token&)> build_index_;  // Empty once it is built.
  std::uint64_t num_epochs_;
  std::shared_ptr<const Sampler> sampler_;
  std::uint64_t seed_ = 0;
  std::size_t memory_budget_ = 0;
  std::size_t held_bytes_ = 0;
  SourceOrder order_;
  Replay replay_;
  std::uint64_t emitted_ = 0;  // The job's.
};

}  // namespace stoker::detail
