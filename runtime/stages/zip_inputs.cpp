#include "stoker/runtime/stages/zip_inputs.h"

#include <algorithm>

namespace stoker::detail {

void ZipInputs::update() {
  if (!std::exchange(has_woken_parts_, true)) {
    for (Upstream* part : parts_) part->wake();
  }
  for (; !are_ready() && (queues_[awaited_]->size > 0 || queues_[awaited_]->closed); ++awaited_)
    has_hurried_ = false;
  if (!are_ready() && !std::exchange(has_hurried_, true)) parts_[awaited_]->hurry();
}

std::size_t ZipInputs::begin_taking() {
  awaited_ = 0;
  for (Upstream* part : parts_) part->wake();
  return std::ranges::min(queues_, {}, &QueueState::size)->size;
}

std::exception_ptr ZipInputs::reason_for_end() const {
  for (const QueueState* queue : queues_) {
    if (queue->exhausted() && queue->error) return queue->error;
  }
  const auto longer = std::ranges::find(queues_, false, &QueueState::exhausted);
  if (longer == queues_.end()) return nullptr;
  const auto shorter = std::ranges::find(queues_, true, &QueueState::exhausted);
  return unequal_lengths(static_cast<std::size_t>(shorter - queues_.begin()),
                         static_cast<std::size_t>(longer - queues_.begin()));
}

std::exception_ptr ZipInputs::unequal_lengths(std::size_t shorter, std::size_t longer) {
  return std::make_exception_ptr(
      DataError("the parts of a zip differ in length: part " + std::to_string(shorter) +
                " has come to the end of an epoch, and part " + std::to_string(longer) +
                " goes on. Give each the same number of elements and of epochs."));
}

void ZipInputs::save(const Progress& output, StateWriter& state) const {
  state.section("zip");
  state.setting("parts", parts_.size());
  for (const Upstream* part : parts_) state.text("part", part->save(output));
}

void ZipInputs::restore(StateReader& state) {
  state.section("zip");
  state.setting("parts", parts_.size());
  for (Upstream* part : parts_) part->restore(state.text("part"));
}

std::optional<std::uint64_t> ZipInputs::epoch_of_other(StateReader state) const {
  if (state.text("section") != "zip" || state.number("parts") != parts_.size()) return 0;
  for (Upstream* part : parts_) {
    if (const auto epoch = part->epoch_of_other(state.text("part"))) return epoch;
  }
  return std::nullopt;
}

// The parts must stay in step, so those whose data is the same begin the epoch too.
void ZipInputs::restart(std::uint64_t epoch) {
  for (Upstream* part : parts_) part->restart(epoch, "");
}

void ZipInputs::trim(std::uint64_t ordinal) {
  for (Upstream* part : parts_) part->trim(ordinal);
}

}  // namespace stoker::detail
