#pragma once

#include <cstdint>

namespace stoker::detail {

/// How many forks lie between this process and the one that first called this.
///
/// A child has only the thread that forked, and inherits locks that others may have held. So it
/// must not touch its parent's pipelines, nor oneTBB once its parent has used that.
std::uint32_t forks() noexcept;

[[noreturn]] void throw_forked();

}  // namespace stoker::detail
