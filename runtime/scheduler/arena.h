#pragma once

#include <cstddef>

#include "stoker/runtime/options.h"

namespace stoker::detail {

/// A oneTBB arena that runs `threads` tasks at once with no help from the caller's thread. It lives
/// as long as the executor; tasks that are still queued then run all the same.
Executor make_arena(std::size_t threads);

}  // namespace stoker::detail
