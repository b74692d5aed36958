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

/// Decodes labelled images by a recipe, into the fields `image` and `label` (int64). It reads image
/// folders, raw pixels, tf.Examples with Slim's keys, and WebDataset samples with an image and a
/// .cls. A label out of range is a DataError.
std::shared_ptr<const Transform> labelled(Recipe recipe, const LabelledOptions& options = {});

/// One record's image and label. It views the record's bytes.
struct LabelledImage {
  /// For an encoded image only `bytes` is set, and `channels` is 0.
  Pixels pixels;
  std::int64_t label = 0;
};

/// Throws DataError if the record has no image or no label.
///
/// A tf.Example keeps them in `image/encoded` and `image/class/label`. The bytes are raw pixels if
/// `image/format` is "raw", or is missing and they are no image file. Their size is `image/height`
/// by `image/width`, or else the square that they fill. They must be uint8, with as many channels
/// as `image/channels` says.
LabelledImage labelled_image(const Record& record, const DataInfo& data);

}  // namespace stoker::image
