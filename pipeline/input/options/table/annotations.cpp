#include "stoker/pipeline/input/options/table/groups.h"

namespace stoker::detail::option_groups {
namespace {

OptionType checked_by(OptionType type, void (*check)(const AnnotationOptions&)) {
  type.check = [check](const InputOptions& options, std::string_view /*name*/) {
    check(options.annotations);
  };
  return type;
}

}  // namespace

OptionGroup annotations() {
  using Own = AnnotationOptions;
  constexpr auto own = &InputOptions::annotations;
  return {
      .topic = Topic::annotations,
      .heading = "Masks, boxes and captions",
      .options = {
          {.name = "targets",
           .type = checked_by(option_types::text("LIST", {own, &Own::targets}),
                              [](const Own& given) { parse_targets(given.targets); }),
           .help = "What comes with each image: any of `mask`, `boxes`, `crowd`, `keypoints`, "
                   "`instance_masks` and `caption`, or `none`. `mask=seg.png` or "
                   "`classes=json.ids` also names the stored field.",
           .by_default = "what the recipe is for, or else what the data has",
           .see = "annotations.md#fields"},
          {.name = "box_format",
           .type = checked_by(option_types::text("WORD", {own, &Own::box_format}),
                              [](const Own& given) {
                                Annotations unused;
                                if (!given.box_format.empty())
                                  set_box_format(given.box_format, unused);
                              }),
           .help = "How a table or a tar stores its boxes: `xyxy`, `xywh`, `cxcywh` or `yxyx`, "
                   "with `rel_` before it for shares of the image.",
           .by_default = "what the first boxes show",
           .applies_to = {Trait::targets},
           .see = "annotations.md#shards-and-tables"},
          {.name = "mask_values",
           .type = checked_by(option_types::text("LIST", {own, &Own::mask_values}),
                              [](const Own& given) { parse_mask_values(given.mask_values); }),
           .help = "How masks store their classes: `indices`, `binary`, or each class's level or "
                   "colour, as in `0,127,255` or `'#000000,#ff0000'`.",
           .by_default = "what the first masks show",
           .applies_to = {Trait::targets},
           .see = "annotations.md#masks"},
          {.name = "flip_joints",
           .type = checked_by(option_types::numbers({own, &Own::flip_joints}),
                              [](const Own& given) { check_flip_joints(given.flip_joints); }),
           .help = "For each joint, the one that it becomes in a mirror: `0,2,1`.",
           .by_default = "what the joints' names or YOLO's `flip_idx` say",
           .applies_to = {Trait::targets}},
          {.name = "mosaic",
           .type = option_types::up_to(1.0, &InputOptions::mosaic),
           .help = "Trains by YOLO's recipe, with this share of the samples made of four images.",
           .applies_to = {Trait::targets},
           .in_evaluation = false,
           .see = "annotations.md#recipes"}}};
}

}  // namespace stoker::detail::option_groups
