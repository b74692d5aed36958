#pragma once

#include <string>
#include <vector>

#include "stoker/trainer/checkpoint.h"

namespace stoker {

/// First weights from another run or program. A run that resumes has no use for them.
///
/// A scope is the start of some variables' names, or of their aliases.
struct WarmStart {
  /// If it is empty, there is no warm start.
  Arrays weights;
  /// Variables that start afresh all the same.
  std::vector<std::string> exclude_scopes;
  /// So do those that `weights` lacks, which are otherwise an error.
  bool ignore_missing_vars = false;
};

}  // namespace stoker
