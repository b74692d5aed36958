#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "stoker/pipeline/core/annotations.h"

namespace stoker {

class FileSystem;
struct Format;

/// What a file may claim before it is taken for damage. Each stands well above real use.
struct Limits {
  /// In bytes. A line of text may have a sixteenth of it, since nothing tells its length ahead.
  std::uint64_t max_record_size = std::uint64_t{1} << 30U;
  /// In bytes, of an array that has to be unpacked whole: IDX, CIFAR or .npy.
  std::uint64_t max_decompressed_size = std::uint64_t{64} << 30U;
  /// How many times its compressed size a stream may give, beyond its first 64M.
  std::uint64_t max_expansion = 2000;
  /// How deep the brackets in a .npy header may go. Above 1,000 it counts as that.
  std::uint64_t max_nesting = 32;
};

/// For data that is not on this machine.
struct RemoteOptions {
  /// A request that gets no byte for this long has failed.
  std::chrono::duration<double> timeout = std::chrono::seconds(30);
  /// How many requests in a row may fail and be made again, each going on from the last byte.
  std::uint64_t retries = 8;
  /// Sent with each request of HTTP, as in "Authorization: Bearer $HF_TOKEN". Each must take its
  /// value from an environment variable, which is read when the data is opened. No redirect takes
  /// them to another server.
  std::vector<std::string> headers;
  /// They serve other schemes, and are asked before Stoker's own. See io/file_system.h.
  std::vector<std::shared_ptr<const FileSystem>> file_systems;
  /// A folder that keeps what is fetched, for later epochs and runs, and the most that it may hold.
  std::string shard_cache;
  std::uint64_t shard_cache_size = std::uint64_t{100} << 30U;
};

/// How to read tables, where their files leave it open.
struct TableOptions {
  /// One character, or "tab". Empty detects it.
  std::string csv_delimiter;
  /// Whether the first row that is not empty names the columns. By default the header is looked
  /// for, and a file that seems to have none is refused.
  std::optional<bool> csv_header;
  /// What stands between an image's labels in one cell, or "none". Empty detects it.
  std::string label_separator;
};

/// What data is opened for, which decides the split that "auto" takes where there are several.
enum class SplitUse : std::uint8_t {
  training,    ///< The training split.
  evaluation,  ///< A test split that has labels, or else the validation split.
  validation,  ///< The same two, with the validation split first.
  inspection,  ///< All. Images that have no labels come too, with the label -1.
};

struct OpenOptions {
  /// Which split to take: "train", "validation" or "test" in any usual spelling, or the data's own
  /// name for one. "auto" goes by `use`, and "all" or an empty name takes them all. Data that has
  /// no splits counts as "train", and refuses other names.
  std::string split = "auto";
  /// "tfrecord", "webdataset", "image_folder", "idx", "cifar", "npy", "arrays", "text", "parquet",
  /// "arrow", "csv", "jsonl", "tokens", "coco", "yolo", "voc", "masks", "images", or the name of
  /// one of `formats`. Empty detects it.
  std::string format;
  Limits limits;
  RemoteOptions remote;
  SplitUse use = SplitUse::training;
  /// Takes a folder as it stands: its own data files, or else each sub-folder as a class of the
  /// files with an image's extension. No name is taken for a split unless `split` asks for one.
  bool plain_layout = false;
  /// The file that names the classes of all the data, or "none". Empty looks for each labels.txt.
  std::string labels_file;
  /// What will be subtracted from the labels. A list of names without numbers may begin there.
  std::int64_t labels_offset = 0;
  /// Once it is requested, listing, detection and indexing throw Cancelled.
  std::stop_token stop;
  /// Which field is the image, and which the label. Empty takes the format's usual one, or else the
  /// only one that could be. "json.label" goes inside a tar's file.
  std::string image_field;
  std::string label_field;
  /// Formats to know beside Stoker's own. They must live as long as the catalog does.
  std::vector<const Format*> formats;
  /// For a part of a mix, where the fields that are named may be meant for other parts.
  bool is_part = false;
  TableOptions tables;
  /// The type of the tokens in a file with no header, such as "uint16".
  std::string token_dtype;
  AnnotationOptions annotations;
  /// The folder in which processes share the indexes of shards, or "none". By default it is
  /// stoker/indexes in the user's cache.
  ///
  /// An index lists where each record of a plain TFRecord file or tar lies, in about 4 bytes a
  /// record. It is checked against its file, and can be deleted at any time. The user's cache is
  /// `~/.cache`, or `XDG_CACHE_HOME`. `convert` writes an index beside each shard instead, so copy
  /// both with their times, as `cp -a` and `rsync -a` do. Buckets and URLs have no indexes. Where
  /// records are so small that one for each worker takes under 16K together, every worker reads
  /// them all.
  std::string index_dir;
};

}  // namespace stoker
