#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stoker/pipeline/core/array.h"
#include "stoker/runtime/buffer.h"

namespace stoker {

/// One record as it is stored, checked against its checksum but not decoded.
struct Record {
  Buffer bytes;
  /// Where the record starts in its file, in uncompressed bytes.
  std::uint64_t offset = 0;
  /// The class, for formats that keep it beside the bytes (folders, IDX).
  std::int64_t label = 0;
  /// Stoker's own, and no part of the interface: how many bytes are still in the file. It is 0 in
  /// every record that a user's stage sees or makes.
  std::uint64_t unfetched = 0;

  std::size_t size_bytes() const noexcept { return sizeof(Record) + bytes.size(); }
};

/// What a record's bytes are. Later releases may add encodings.
enum class Encoding : std::uint8_t {
  example,     ///< A TFRecord's payload, as a rule a serialised tf.Example.
  image,       ///< A whole image file, of any codec.
  pixels,      ///< Bytes in the shape `DataInfo::shape`.
  lc0,         ///< One position of a Leela Chess Zero chunk, of version 3 to 7.
  webdataset,  ///< A sample, as a tf.Example with a feature of bytes for each of its files.
  arrays,      ///< A row of a .npy file: the values of `DataInfo::fields`, one after another.
  text,        ///< A line in UTF-8, without its end.
};

/// What is known of a data set before it is read.
struct DataInfo {
  /// "tfrecord", "webdataset", "image_folder", "idx", "cifar", "npy", "text" or "lc0".
  std::string format;
  Encoding encoding = Encoding::example;
  /// Height, width and channels, for `Encoding::pixels`.
  Shape shape;
  /// By label, from the class folders or from labels.txt. Empty when the data names no classes.
  std::vector<std::string> class_names;
  /// The number of records, where the format tells it without a pass over the data.
  std::optional<std::uint64_t> records;
  /// One more than the largest label, where that is known without a pass over the data.
  std::optional<std::int64_t> classes;
  /// The first few readable records, for a transform to learn shapes from. Can be empty.
  std::vector<Record> samples;
  /// For `Encoding::arrays`.
  std::vector<Field> fields;
};

}  // namespace stoker
