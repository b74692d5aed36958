#pragma once

#include <utility>
#include <vector>

#include "stoker/pipeline/core/batch.h"
#include "stoker/runtime/sources.h"
#include "stoker/trainer/trainer.h"

namespace stoker::testing {

inline Flow<Batch> flow_of(std::vector<Batch> batches, std::uint64_t num_epochs = 1) {
  return from_values(std::move(batches), {.num_epochs = num_epochs});
}

inline Checkpoint finish(Trainer trainer) {
  while (trainer.step()) {
  }
  return trainer.snapshot();
}

}  // namespace stoker::testing
