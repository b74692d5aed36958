#pragma once

#include <cstdint>
#include <memory>

#include "stoker/pipeline/image/preprocessor.h"
#include "stoker/pipeline/image/recipe.h"
#include "stoker/pipeline/transform.h"

namespace stoker::image {

struct LabelledOptions {
  /// 1 or 3. By default 1 if the recipe keeps grey and the data is raw grey pixels, else 3.
  int channels = 0;
  /// Subtracted from every label.
  std::int64_t labels_offset = 0;
  /// A label must be below this, once the offset is taken off. By default the data's own count, if
  /// it has one.
  std::int64_t num_classes = 0;
};

/// Decodes labelled images by a recipe, into the fields `image` and `label` (int64). It reads any
/// data in which one field has each of those roles: see `OpenOptions::image_field`. A label out of
/// range is a DataError.
std::shared_ptr<const Transform> labelled(Recipe recipe, const LabelledOptions& options = {});

/// One record's image and label. It views the record's bytes.
struct LabelledImage {
  /// For an encoded image only `bytes` is set, and `channels` is 0.
  Pixels pixels;
  std::int64_t label = 0;
};

/// It keeps the pixels alive, should the encoding have had to make them.
struct OwnedLabelledImage : LabelledImage {
  std::shared_ptr<const void> owner;
};

/// Throws DataError if the record has no image or no label.
OwnedLabelledImage labelled_image(const Record& record, const DataInfo& data);

}  // namespace stoker::image
