#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker {

/// A kind of data file. Put yours in `OpenOptions::formats`, and Stoker finds its files with their
/// splits and their labels.txt, as it does those of its own. examples/custom_format.cpp has one.
struct Format {
  /// As `--format` and `DataInfo::format` have it.
  std::string_view name;
  /// For messages, in the plural.
  std::string_view description;
  /// Tells by a file's first 512 bytes, decompressed. Stoker's own formats are asked first. It is
  /// null for a format with no signature.
  bool (*recognises)(std::string_view head) = nullptr;
  /// Makes a catalog of these files, which are all of the format. Throws DataError.
  std::shared_ptr<const Catalog> (*open)(std::vector<DataFile> files,
                                         const OpenOptions& options) = nullptr;
  /// Tells by a file's name and size as well. It is asked before Stoker's own formats are, even of
  /// a file that is called .csv or .json.
  bool (*suits)(const DataFile& file, std::string_view head) = nullptr;
  /// For a format of many small files, which may lie in any folder and in tar archives: whether
  /// this archive is one of those. It may throw DataError.
  bool (*fills_archive)(const DataFile& tar, const std::stop_token& stop) = nullptr;

  bool nests() const noexcept { return fills_archive != nullptr; }
};

/// A file's bytes from front to back, whatever its compression, and wherever it lies.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  virtual std::uint64_t offset() const = 0;
  virtual bool at_end() = 0;
  /// The next bytes. Throws DataError if the file ends first, or if they are more than
  /// `Limits::max_record_size`.
  virtual Buffer read(std::size_t count) = 0;
};

/// Takes one record off a stream, or gives nothing at the end of the file. It is called from many
/// threads, at offset 0 and wherever an earlier call has left a stream, so it can keep no state. A
/// DataError ends the file.
using Framing = std::function<std::optional<Buffer>(ByteStream& in)>;

/// The catalog of files that are each a run of records, for `Format::open`. `info` needs its
/// `format`, `encoding` and `fields`. Such data can be compressed, remote, divided among workers,
/// shuffled globally and resumed.
std::shared_ptr<const Catalog> open_framed(std::vector<DataFile> files, DataInfo info,
                                           Framing next_record, const OpenOptions& options);

}  // namespace stoker
