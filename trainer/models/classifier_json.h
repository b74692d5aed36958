#pragma once

#include <string>
#include <string_view>

#include "stoker/trainer/classifier.h"

namespace stoker::detail {

/// A classifier's `Task::description`, which `parse_classifier` reads.
std::string classifier_json(const ClassifierOptions& options, std::string_view model_name);

}  // namespace stoker::detail
