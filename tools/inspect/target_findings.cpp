#include "stoker/tools/inspect/target_findings.h"

#include <algorithm>

#include "stoker/pipeline/image/targets/scene_painter.h"
#include "stoker/pipeline/image/targets/scene_reader.h"

namespace stoker::detail {

TargetFindings examine_targets(const Record& record, const DataInfo& data,
                               const image::Decoding& decoding) {
  using namespace image::detail;
  const Annotations& stored = data.annotations;
  const bool has_boxes = !stored.boxes.empty() && stored.box_doubt.empty();
  SceneReader reader(data, {.mask = !stored.mask.empty() && stored.mask_doubt.empty(),
                            .boxes = has_boxes,
                            .keypoints = stored.joints > 0 && (has_boxes || stored.boxes.empty()),
                            .instance_masks = has_boxes && !stored.instance_masks.empty() &&
                                              data.holds_out_files});
  const Scene* const scene = &reader.read(record, 0);
  ScenePainter painter(image::none().with_decoding(decoding), 3, stored);
  Random unused{0};
  painter.draw({&scene, 1}, unused);
  const image::Size size = painter.size();

  TargetFindings found{.classes = scene->classes};
  found.classes.resize(scene->boxes.size() / 4);
  for (std::size_t at = 0; at < scene->boxes.size(); at += 4) {
    const Box box = stored_box(&scene->boxes[at], stored.box_format, stored.are_shares, size);
    const double beyond =
        std::max({-box.left, -box.top, box.right - size.width, box.bottom - size.height});
    found.cut_boxes += beyond > 1.001 ? 1 : 0;
    found.empty_boxes += box.width() * box.height() > 0 ? 0 : 1;
  }
  std::vector<PixelRun> runs;
  for (const std::string_view shape : scene->shapes) {
    if (is_outline(shape)) trace_outline(shape, size.height, size.width, runs);
  }
  for (const image::Pixels& file : scene->masks) {
    MaskSource mask(stored.mask_reading, decoding.max_pixels);
    check_mask_size(mask.open(file), size);
    const View pixels = mask.read({.size = size}, 1);
    for (int y = 0; y < size.height; ++y)
      std::for_each_n(pixels.row(y), size.width,
                      [&](std::uint8_t label) { found.mask_classes[label] = true; });
  }
  return found;
}

}  // namespace stoker::detail
