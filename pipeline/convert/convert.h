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
///
/// **The records.** A TFRecord holds a tf.Example with Slim's keys: `image/encoded`, `image/format`
/// (`jpg` or `png`), `image/class/label`, `image/height` and `image/width`. A tar holds `KEY.jpg`
/// or `KEY.png`, and `KEY.cls` with the label in digits, where `KEY` counts the sound records in
/// the source's order. No shard is empty. Each uncompressed shard has a hidden index beside it,
/// `.NAME.stoker-index`, which other readers can ignore.
///
/// **The images.** Raw pixels, WebP, BMP, GIF, a CMYK or arithmetic-coded JPEG, a file with a flaw
/// that other decoders refuse, a turned image and a shrunk PNG all become PNGs. Shrinking is
/// antialiased and in proportion. An image that is encoded anew has 8 bits, no alpha and no colour
/// profile. Of its EXIF tags it keeps only an orientation that it was not turned by. Grey JPEGs,
/// PNGs and raw pixels stay grey.
///
/// **The classes.** `labels.txt` has a line `<label>:<name>` for each class, in UTF-8. A class
/// without a name has its number, and control characters and bytes that are not UTF-8 are written
/// as `\xNN`. If the data does not say how many classes it has, a label of 100,000 or more needs
/// `num_classes`.
///
/// **Other readers.** TensorFlow takes `compression_type="GZIP"` or `"ZLIB"`, but does not read
/// zstd. The package webdataset reads zstd as `pipe:zstd -dc FILE`.
///
///     records = tf.data.TFRecordDataset(tf.io.gfile.glob("shards/train-*"))
///     samples = webdataset.WebDataset(sorted(glob.glob("shards/train-*")), shardshuffle=100)
///     samples = samples.decode("rgb8").to_tuple("jpg;png", "cls")
///
/// **Room and interruptions.** The source is read once. Converted records wait in nameless files on
/// the output's file system, which go as the shards are cut from them. Memory is the queues' budget
/// and 24 bytes a record. The shards are drafts in a hidden folder until all are complete. An error
/// removes that folder, and after a kill the next conversion does.
///
/// For a new output, the drafts are in `.NAME.stoker-partial` beside it, and one rename makes the
/// folder appear. For one that exists, they are in `.stoker-partial` inside it. Each name then
/// first gets a line of text that no reader takes for data, and then its content. After a kill in
/// that moment, empty the folder.
Conversion convert(const InputOptions& input, const ConvertOptions& options);

}  // namespace stoker
