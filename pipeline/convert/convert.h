#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/pipeline/input.h"

namespace stoker {

struct ConvertProgress {
  /// How many images are converted, and how many there are, if the format tells that ahead.
  std::uint64_t records = 0;
  std::optional<std::uint64_t> total_records;
  /// The same for the shards, which are written once every image is converted. 0 until then.
  std::size_t shards = 0;
  std::size_t total_shards = 0;
};

struct ConvertOptions {
  /// A folder that is new or empty.
  std::filesystem::path output;
  /// "tfrecord" or "webdataset".
  std::string output_format = "tfrecord";
  /// "none", "gzip", "zstd", or for TFRecords "zlib".
  std::string compression = "none";
  /// For each split, but no more than it has records. By default one for each 128M.
  std::size_t num_shards = automatic;
  /// Shrinks an image whose shorter side is above this. 0 keeps every size.
  int image_size = 0;
  /// From 1 to 100, for the JPEGs that are shrunk.
  int quality = 90;

  /// These are called on the caller's thread. An exception from one ends the conversion.
  std::function<void(const Catalog&)> on_found;
  std::function<void(const ConvertProgress&)> on_progress;
  std::function<void(const DataError&)> on_skip;
};

/// What a conversion wrote.
struct Conversion {
  struct Split {
    std::string name;
    /// Names its files, for `open_data`: "out/train@8.tfrecord".
    std::string pattern;
    std::vector<std::filesystem::path> files;
    std::uint64_t records = 0;
    /// On the disk.
    std::uint64_t bytes = 0;
  };

  /// The one that was read, and then "validation" if any was held out.
  std::vector<Split> splits;
  /// The lines of labels.txt. 0 if there is none.
  std::size_t classes = 0;
  /// Each image counts in one of these: kept byte for byte, encoded anew at its size, or shrunk.
  std::uint64_t copied = 0;
  std::uint64_t reencoded = 0;
  std::uint64_t resized = 0;
  std::uint64_t skipped = 0;
};

/// Writes labelled images as shards of TFRecords or of WebDataset tars, with a labels.txt. The same
/// records and settings give the same bytes. The files appear only once all are complete.
///
/// Of `input` it takes what names the data, and `validation_split`, `labels_offset`, `num_classes`,
/// `exif_orientation`, `max_pixels`, `shuffle` (on by default), `seed`, `on_error`, `max_errors`,
/// `num_readers`, `num_preprocessing_threads` and `memory_budget`.
///
/// Throws ConfigError for settings that cannot work or an output that holds files, DataError for
/// bad data, and Error if it cannot write.
Conversion convert(const InputOptions& input, const ConvertOptions& options);

}  // namespace stoker
