#pragma once

#include <memory>

#include "stoker/cli/training/task_kind.h"

namespace stoker::cli {

/// Trains and scores Leela Chess Zero's networks. It takes chunks, and any command with --cfg.
std::unique_ptr<TaskKind> make_lc0_kind();

}  // namespace stoker::cli
