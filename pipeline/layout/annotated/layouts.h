#pragma once

#include "stoker/pipeline/layout/annotated/paired_images.h"

// Each function returns no images if the site is not of its layout.

namespace stoker::detail {

AnnotatedImages find_coco(Site& site);
AnnotatedImages find_voc(Site& site);
AnnotatedImages find_yolo(Site& site);
AnnotatedImages find_masks(Site& site);
/// Images alone, or where captions are wanted, each with the .txt beside it.
AnnotatedImages find_images(Site& site);

/// Whether it is a mask of classes, by its name or its folder's.
bool is_mask_file(Site& site, const DataFile& file);
/// Gives the chosen images their masks, and `all` the colours that a file lists for those.
void add_masks(Site& site, const PairedImages::Partners& masks, const PairedImages::Chosen& chosen,
               AnnotatedImages& all);

}  // namespace stoker::detail
