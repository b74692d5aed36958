#pragma once

#include <memory>

#include "stoker/cli/training/task_kind.h"

namespace stoker::cli {

/// Trains and scores image classifiers. It takes any data, and its plans say what that lacks.
std::unique_ptr<TaskKind> make_classifier_kind();

}  // namespace stoker::cli
