#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "stoker/pipeline/io/file.h"
#include "stoker/runtime/buffer.h"

namespace stoker::detail {

/// As `inflate_whole`, for data that is mostly runs of one word, as an Lc0 policy is of -1.0f.
/// libdeflate copies those a word at a time, each waiting for the store before it, and this fills
/// them from a register.
///
/// Results of up to `usual` bytes all get buffers of one size, so that a caller who lets each go at
/// once has the same one again, which is still in the cache.
std::optional<Buffer> inflate_runs(const File& file, std::size_t limit, std::size_t usual,
                                   BufferPool& pool);

/// How many bytes the next function may read after its input, and overwrite after its output.
inline constexpr std::size_t run_slack = 512;

/// True if all of `gzip` gave exactly `out`, with the right CRC.
bool inflate_runs(std::span<const std::byte> gzip, std::span<std::byte> out);

}  // namespace stoker::detail
