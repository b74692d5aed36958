#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "stoker/pipeline/image/recipe.h"
#include "stoker/pipeline/transform.h"

namespace stoker::image {

/// What comes with each image. The option `targets` in docs/reference/options.md describes the
/// fields.
struct Targets {
  /// The stored `mask`, or else one that is painted from the objects' outlines.
  bool mask = false;
  /// `boxes`, with `classes`, `crowd` and `difficult` where the data has those.
  bool boxes = false;
  bool keypoints = false;
  /// They need the boxes.
  bool instance_masks = false;
  bool caption = false;
};

/// The mask, boxes and key points that the data stores, or if it has none of those, its caption.
Targets stored_targets(const DataInfo& data);

struct AnnotatedOptions {
  /// By default `stored_targets`.
  std::optional<Targets> targets;
  /// Training draws one of an image's captions. Otherwise it is the first, and `original_size` and
  /// `to_original` tell how to map predictions back.
  bool is_training = true;
  /// Leaves out the objects that stand for a crowd, and with them the field `crowd`.
  bool drops_crowds = false;
  int channels = 3;
  /// For a `Mosaic`: the folder of images from which the other three are drawn.
  std::shared_ptr<const Catalog> mosaic_images;
};

/// Decodes images by a recipe, and moves their targets with them, by one draw for each sample. The
/// fields are `image`, those of the targets, and `image_id`. A recipe alone does the same with the
/// default options:
///
///     auto batches = read("coco/").shuffle().map(image::detection_train(512)).batch(16).start();
std::shared_ptr<const Transform> annotated(Recipe recipe, AnnotatedOptions options = {});

/// Decodes each image once, and gives `view_0`, `view_1` and so on, each by its own recipe and its
/// own draw, and then the `label` if the data has classes. The first recipe says how to decode.
std::shared_ptr<const Transform> views(std::vector<Recipe> recipes, int channels = 3);

}  // namespace stoker::image
