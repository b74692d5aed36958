#pragma once

namespace stoker::detail {

/// Gives libtorch an allocator for the CPU that keeps large tensors' memory, in huge pages, for the
/// next step. Off the main thread malloc would map and clear them anew each time, whatever its
/// settings. Call it before there is another thread.
void pool_large_tensors();

}  // namespace stoker::detail
