#pragma once

#include <string>

#include "stoker/pipeline/summary/writer.h"
#include "tests/support/files.h"

namespace stoker::testing {

/// Writes a run that has saved at step 1,000, also as its best, and has logged at step 1,200. Each
/// of the two files of weights has 50,000 bytes.
inline void write_saved_run(const std::string& folder) {
  SummaryWriter writer(folder);
  writer.add_scalars(1200,
                     {{"train/loss", 0.25}, {"train/accuracy", 1}, {"validation/accuracy", 0.75}});
  for (const std::string place : {"/", "/best/"}) {
    write_file(folder + place + "checkpoint-1000.json", R"({"format": "stoker-checkpoint"})");
    write_file(folder + place + "checkpoint-1000.safetensors", std::string(50'000, 'w'));
  }
}

}  // namespace stoker::testing
