#pragma once

#include <string>

#include "stoker/cli/command.h"
#include "stoker/trainer/plan.h"

namespace stoker::cli {

/// Adds the flags that say which trained model to use, where it runs, and what its input is.
void add_model_flags(Flags& flags, EvaluationRequest& request, Precision& precision);

/// Returns "Model: resnet18 for 5 classes, at step 300"
std::string model_line(const EvaluationPlan& plan);

}  // namespace stoker::cli
