#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "stoker/pipeline/image/labelled.h"

namespace stoker::image::detail {

/// Reads the image and the label of one record after another. The data must outlive it.
class LabelledReader {
 public:
  explicit LabelledReader(const DataInfo& data);
  LabelledReader(const LabelledReader&) = delete;
  LabelledReader& operator=(const LabelledReader&) = delete;

  /// The result is valid until the next call. Throws DataError.
  LabelledImage read(const Record& record);

 private:
  Schema wanted_;
  std::unique_ptr<FieldReader> reader_;
  std::array<Value, 2> values_;
};

/// Gives a record's image, in place of `labelled_image`. It is valid until the next call.
using ImageLoader = std::function<LabelledImage(const Record&, const Identity&)>;

/// What `labelled` makes, as a cache needs to know it.
class LabelledTransform : public Transform {
 public:
  virtual const Recipe& recipe() const = 0;
  /// How many the images are decoded to.
  virtual int channels(const DataInfo& data) const = 0;
  /// As `writer`, with the images from `load` if that is set.
  virtual RowWriter writer_from(const DataInfo& data, ImageLoader load) const = 0;
};

inline bool has_labelled_images(const DataInfo& data) {
  return data.has(FieldRole::image) && data.has(FieldRole::label);
}

/// Throws ConfigError, which says what the data lacks, unless it has.
void check_has_images(const DataInfo& data);

/// The label with its offset taken off. Throws DataError if that is out of range; with
/// `num_classes` at 0, only a negative one is.
std::int64_t checked_label(std::int64_t stored, const LabelledOptions& options);

/// The first of the data's samples that is a labelled image, if any is.
std::optional<OwnedLabelledImage> first_labelled_image(const DataInfo& data);

/// Whether the data's first images are raw pixels of one channel.
bool is_raw_grey(const DataInfo& data);

}  // namespace stoker::image::detail
