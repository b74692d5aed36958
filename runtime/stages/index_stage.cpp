#include "stoker/runtime/stages/index_stage.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "stoker/runtime/sampler.h"

namespace stoker::detail {

void IndexStage::start(const Settings& settings) {
  memory_budget_ = settings.source_budget();
  seed_ = settings.source_seed;
  order_ = SourceOrder(*source_, build_index_ ? std::nullopt : std::optional(size_), settings);
  if (build_index_) return;
  held_bytes_ = source_->prepare(memory_budget_);
  if (size_ == 0) output_.close(order_.no_records());
}

std::unique_ptr<Job> IndexStage::claim() {
  return build_index_ ? make_job(*this, Indexing()) : make_job(*this, Work{output_.room()});
}

void IndexStage::run(Indexing& indexing, const std::stop_token& stop) {
  indexing.size = build_index_(stop);
  indexing.held_bytes = source_->prepare(memory_budget_);
}

void IndexStage::commit(Indexing& indexing, double /*seconds*/) {
  const bool counts_epochs = order_.size() == 0;
  order_.set_size(indexing.size);
  size_ = indexing.size;
  held_bytes_ = indexing.held_bytes;
  build_index_ = nullptr;
  traits.execution = Execution::compute;
  if (counts_epochs) replay_.begin_at(replay_.place(0) * epoch_length());
  if (size_ == 0) output_.close(order_.no_records());
}

std::uint64_t IndexStage::epoch_length() const {
  return std::max<std::uint64_t>(sampler_ && size_ > 0 ? sampler_->length(size_) : size_, 1);
}

std::uint64_t IndexStage::drawn_index(std::uint64_t epoch, std::uint64_t position) const {
  const std::uint64_t index = sampler_->index({seed_, epoch, position, size_});
  if (index < size_) return index;
  throw ConfigError("the sampler drew the index " + std::to_string(index) + ", but there are " +
                    std::to_string(size_) + " records");
}

void IndexStage::run(Work& work, const std::stop_token& /*stop*/) {
  const std::uint64_t length = epoch_length();
  for (; !work.room.filled_by(work.indices); ++emitted_) {
    const std::uint64_t place = replay_.place(emitted_);
    const std::uint64_t epoch = place / length;
    work.finished = epoch >= num_epochs_;
    if (work.finished) return;
    const std::uint64_t position = place % length;
    const std::uint64_t index =
        sampler_ ? drawn_index(epoch, position) : order_.at(epoch, position);
    Identity identity = identify_(index);
    identity.epoch = epoch;
    if (sampler_) identity.part = Identity::drawn | position;
    work.indices.add(identity, std::uint64_t{index});
  }
}

void IndexStage::commit(Work& work, double /*seconds*/) {
  output_.push(std::move(work.indices));
  if (work.finished) output_.close();
}

Progress IndexStage::save(const Progress& output, StateWriter& state) const {
  if (sampler_) {
    state.section("sampler");
    state.setting("sampler", sampler_->fingerprint());
    state.setting("seed", seed_);
  }
  state.section("index");
  order_.save(state);
  Replay::save(replay_.places(output), state);
  return {};
}

void IndexStage::restore(StateReader& state) {
  state.section("index");
  order_.restore(state);
  replay_.restore(state);
  if (!sampler_) return;
  state.section("sampler");
  state.setting("sampler", sampler_->fingerprint());
  state.setting("seed", seed_);
}

std::optional<std::uint64_t> IndexStage::epoch_of_other(const StateReader& state) {
  return order_.epoch_of_other(state);
}

void IndexStage::restart(std::uint64_t epoch, const StateReader* /*state*/) {
  replay_.begin_at(epoch * epoch_length());
}

}  // namespace stoker::detail
