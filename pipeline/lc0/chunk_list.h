#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/io/file.h"

namespace stoker::lc0::detail {

/// Where one chunk is: in a file of its own, or in a tar archive.
struct ChunkFile {
  stoker::detail::File open() const;

  DataFile file;
  /// For a member, how much of the path names its archive, and where in that it begins.
  std::size_t archive_length = 0;
  std::uint64_t start = 0;
  /// Set in what stands for the rest of a damaged archive, so that the error comes in its turn.
  std::shared_ptr<const DataError> damage;
  bool is_cut_short = false;
};

/// Puts each archive's members in its place, and leaves out what is known to be something else.
std::vector<ChunkFile> list_chunks(std::vector<DataFile> files);

enum class Newest : std::uint8_t { mtime, number, name };

struct Selection {
  /// 0 for all.
  std::size_t num_chunks = 0;
  Newest newest = Newest::mtime;
  double held_out_share = 0;
  bool is_training = true;
};

/// The indices of the chosen chunks, ascending. `admits` may be null, and is asked only of the
/// newest. An archive's damage is on both sides of the split, unless the side is empty without it.
std::vector<std::size_t> choose_chunks(std::span<const ChunkFile> chunks,
                                       const Selection& selection,
                                       const std::function<bool(std::size_t)>& admits);

}  // namespace stoker::lc0::detail
