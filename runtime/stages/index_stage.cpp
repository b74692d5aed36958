#include "stoker/runtime/stages/index_stage.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "stoker/runtime/sampler.h"

namespace stoker::detail {

void IndexStage::start(const Settings& settings) {
  memory_budget_ = settings.source_budget();
  seed_ = settings.source_seed;
  order_ = SourceOrder(*source_, index_steps_ > 0 ? std::nullopt : std::optional(size_), settings);
  if (index_steps_ > 0) return;
  held_bytes_ = source_->prepare(memory_budget_);
  if (size_ == 0) output_.close(order_.no_records());
}

std::unique_ptr<Job> IndexStage::claim() {
  if (next_step_ < index_steps_) return make_job(*this, IndexStep{next_step_++});
  return index_steps_ > 0 ? make_job(*this, Sizing()) : make_job(*this, Work{output_.room()});
}

void IndexStage::run(Sizing& sizing, const std::stop_token& /*stop*/) {
  sizing.held_bytes = source_->prepare(memory_budget_);
  sizing.size = get_size_();
}

void IndexStage::commit(Sizing& sizing, double /*seconds*/) {
  const std::scoped_lock lock(sizing_);
  const bool counts_epochs = order_.size() == 0;
  order_.set_size(sizing.size);
  size_ = sizing.size;
  held_bytes_ = sizing.held_bytes;
  index_steps_ = 0;
  traits.execution = Execution::compute;
  traits.concurrency = limit = 1;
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
  const std::scoped_lock lock(sizing_);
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
