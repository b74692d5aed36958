#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/image/recipe.h"

namespace stoker {

struct FieldSummary {
  /// TensorFlow's names for a tf.Example's lists, else "image", "bytes", or NumPy's name of a type.
  std::set<std::string> types;
  /// How many records have the field. For a feature list, how many steps.
  std::uint64_t records = 0;
  /// In values.
  std::size_t min_length = SIZE_MAX;
  std::size_t max_length = 0;
};

/// What a data set holds, counted over its sound records.
struct Inspection {
  /// "none", "gzip", "zlib", "zstd", or "mixed".
  std::string compression;
  std::uint64_t records = 0;
  std::uint64_t bad_records = 0;
  /// Uncompressed.
  std::uint64_t payload_bytes = 0;
  /// Empty for TFRecords that hold something else than tf.Examples.
  std::map<std::string, FieldSummary> fields;
  /// The feature lists of tf.SequenceExamples.
  std::map<std::string, FieldSummary> feature_lists;
  /// How many records have each label.
  std::map<std::int64_t, std::uint64_t> labels;
  /// How many objects each class has, and how many masks have a pixel of each.
  std::map<std::int64_t, std::uint64_t> objects;
  std::map<std::int64_t, std::uint64_t> mask_classes;
  std::uint64_t images_without_objects = 0;
  /// The boxes that reach beyond their image, and are cut to it.
  std::uint64_t cut_boxes = 0;
  /// The boxes that have no area, and are dropped.
  std::uint64_t empty_boxes = 0;
  /// How many images there are of each codec: "JPEG", "PNG".
  std::map<std::string, std::uint64_t> image_formats;
  /// The images that `Decoding::exif_orientation` would turn or mirror.
  std::uint64_t exif_oriented = 0;
  /// The images that are in no class folder, or in a test split without labels.
  std::uint64_t unlabelled = 0;
  /// The files that are no part of the data: hidden ones, notes and the like, in its folders or
  /// within its archives.
  std::uint64_t passed_over = 0;
  /// What is no bad record, but may harm a run, in sentences for the user.
  std::vector<std::string> warnings;
};

struct InspectOptions {
  /// Told of each bad record, on the caller's thread.
  std::function<void(const DataError&)> on_bad;
  std::int64_t max_pixels = image::Decoding().max_pixels;
  /// For the images. Its own `max_pixels` is not used.
  image::Decoding decoding;
};

/// Reads all the data once, checks its checksums, and decodes its images. If its first records have
/// labels, all but a test split's must, and in range. Throws DataError if there is no record at
/// all.
Inspection inspect(const std::shared_ptr<const Catalog>& data, const InspectOptions& options = {});

}  // namespace stoker
