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
           .details =
               "The recipe `detection` gives boxes and any key points, `segmentation` a mask, and "
               "`clip` a caption. Any other recipe gives what the data stores, and the recipe "
               "`none` does not move it. Training leaves crowds out, unless `crowd` is among the "
               "targets. Images without objects are kept.\n\n"
               "| Field | Type and shape | Holds |\n"
               "|---|---|---|\n"
               "| `mask` | uint8 [H, W] | Each pixel's class. 255 is to be ignored. |\n"
               "| `boxes` | float32 [?, 4] | x1, y1, x2 and y2, in the output's pixels |\n"
               "| `classes` | int64 [?] | Indices into `class_names`, from 0. The padding is -1. "
               "|\n"
               "| `crowd`, `difficult` | bool [?] | Those marks, where the data has them |\n"
               "| `keypoints` | float32 [?, joints, 3] | x, y and COCO's visibility. A point that "
               "has left the image is all zeros. |\n"
               "| `instance_masks` | uint8 [?, H, W] | 1 where the object is |\n"
               "| `caption` | string | In training, one of the image's captions at random. "
               "Otherwise the first. |\n"
               "| `image_id` | int64 | The data's own id. Without one, a folder's image has its "
               "place in the split, and a shard's record has its file's number times 2^32 plus its "
               "own number. |\n"
               "| `original_size` | int64 [2] | Only in evaluation: the stored height and width |\n"
               "| `to_original` | float32 [3, 3] | Only in evaluation: the matrix that takes (x, "
               "y, 1) in the output back to the stored image |\n\n"
               "A field with a `?` is padded, and comes with its true shape, such as "
               "`boxes_shape`.\n\n"
               "**How targets follow the image.**\n\n"
               "- Every operation that moves pixels moves all the targets, and so do RandAugment's "
               "shears and rotations. Only the part of an image that some output sees is decoded.\n"
               "- Masks take the nearest value, as in Pillow. Where a pad or a rotation fills the "
               "image, a mask gets 255 and an instance mask 0.\n"
               "- A box becomes the smallest one around its moved corners, and is cut to the "
               "image. If less than a pixel is left, its whole object is dropped.\n"
               "- Targets cannot be combined with several views. Neither targets nor views can be "
               "cached.\n\n"
               "**Layouts on a local disk**, by their `--format`. All splits have the same "
               "classes. Images that lie in class folders keep those classes, unless the recipe, "
               "`--targets` or `--format` asks for their annotations.\n\n"
               "- `coco` is a JSON file with `images` and `annotations`, in `annotations/` or, as "
               "Roboflow has it, beside the images. Classes are numbered in the order of their "
               "ids. The targets choose among a split's `instances`, `person_keypoints` and "
               "`captions` files. Panoptic files are not read.\n"
               "- `yolo` has a `.txt` for each image, in `labels/` or beside it, with boxes, "
               "polygons, or key points with `kpt_shape`. The YAML file names the splits and the "
               "classes, or else the folders and a `classes.txt` or `obj.names` do.\n"
               "- `voc` has an XML file for each image, in any folder. `ImageSets` gives the "
               "splits, and `SegmentationClass` the masks. Classes are in the order of their "
               "names, or of a `labels.txt`. VOC's coordinates count from 1, and Stoker's from 0.\n"
               "- `masks` is a folder such as `masks`, `labels` or `annotations` beside one such "
               "as `images`, or `a_mask.png` beside `a.jpg`. The names may differ by words such as "
               "`_mask`, `_gt` and Cityscapes' `_gtFine_labelIds`.\n"
               "- `images` is any folders of images with no labels.\n\n"
               "**Fields that are found in shards and tables.** Without a recipe or targets, a tar "
               "still gives its files, and records that have a label give that label.\n\n"
               "- In the Object Detection API's TFRecords: `image/object/bbox/…`, `class/label` as "
               "it is stored, `is_crowd`, `difficult`, `mask` and `keypoint/…`, and DeepLab's "
               "`image/segmentation/class/encoded`.\n"
               "- In tars, Parquet and Arrow: `boxes` or `bbox`, with `classes`, `labels` or "
               "`category` beside them, also within a JSON file or a struct. Also `keypoints`, a "
               "caption called `txt`, `caption` or `text`, and a second image that is a mask by "
               "its name or its pixels.\n\n"
               "To choose every field yourself, use `--features` with the types `mask`, `boxes` "
               "and `keypoints`, as in `'jpg:image, png:mask, json.boxes:boxes, "
               "json.area:float32[?]'`.\n\n"
               "**Faults.** A missing image or mask, a mask of another size, an unknown class, and "
               "a box that is inverted or wholly outside its image are bad records. `stoker "
               "inspect` lists them, and counts the objects of each class and the masks that have "
               "each value. It also warns of boxes that reach beyond the image, which are cut to "
               "it, of boxes with no area, which are dropped, and of annotations whose image is "
               "missing.",
           .by_default = "what the recipe is for, or else what the data has",
           .see = "detect.md#fields"},
          {.name = "box_format",
           .type = checked_by(option_types::text("WORD", {own, &Own::box_format}),
                              [](const Own& given) {
                                Annotations unused;
                                if (!given.box_format.empty())
                                  set_box_format(given.box_format, unused);
                              }),
           .help = "How a table or a tar stores its boxes: `xyxy`, `xywh`, `cxcywh` or `yxyx`, "
                   "with `rel_` before it for shares of the image.",
           .details =
               "Without it, Stoker tries two corners, and a corner with a size, on the first "
               "images, and takes the reading that fits. If both fit, a field called `boxes` has "
               "corners. Any other case needs this option, and so do boxes in shares of the image.",
           .by_default = "what the first boxes show",
           .applies_to = {Trait::targets},
           .see = "detect.md#layouts"},
          {.name = "mask_values",
           .type = checked_by(option_types::text("LIST", {own, &Own::mask_values}),
                              [](const Own& given) { parse_mask_values(given.mask_values); }),
           .help = "How masks store their classes: `indices`, `binary`, or each class's level or "
                   "colour, as in `0,127,255` or `'#000000,#ff0000'`.",
           .details = "Without it, Stoker looks at the first masks to tell how all are stored. A "
                      "later mask that does not fit is a bad record.\n\n"
                      "| The masks have | Their classes are |\n"
                      "|---|---|\n"
                      "| A palette, or grey levels | The numbers as they are (`indices`). 16 bits "
                      "are read if no class is above 254. |\n"
                      "| Only black and white, or black and one colour | 0 and 1 |\n"
                      "| Black and white with smoothed edges, or as JPEGs | 0 and 1, divided at "
                      "the middle (`binary`) |\n"
                      "| Colours | Given by a `class_dict.csv` or `labelmap.txt`, or by VOC's "
                      "colours. Other colours are refused, with a list for you to put in order. |\n"
                      "| A few levels that are far apart, such as 0, 127 and 255 | Unknown, so "
                      "they are refused until this option says whether each is a class. |\n\n"
                      "Polygons and run lengths give the same pixels as pycocotools. A `mask` that "
                      "is painted from them has 0 for the background, each object's class plus 1, "
                      "and 255 where two classes overlap.",
           .by_default = "what the first masks show",
           .applies_to = {Trait::targets},
           .see = "detect.md#train-a-segmenter"},
          {.name = "flip_joints",
           .type = checked_by(option_types::numbers({own, &Own::flip_joints}),
                              [](const Own& given) { check_flip_joints(given.flip_joints); }),
           .help = "For each joint, the one that it becomes in a mirror: `0,2,1`.",
           .details = "A flip must swap left and right joints. If neither COCO's names, YOLO's "
                      "`flip_idx` nor this option says how, a recipe that flips is refused.",
           .by_default = "what the joints' names or YOLO's `flip_idx` say",
           .applies_to = {Trait::targets}},
          {.name = "mosaic",
           .type = option_types::up_to(1.0, &InputOptions::mosaic),
           .help = "Trains by YOLO's recipe, with this share of the samples made of four images.",
           .details = "The recipe is then a mosaic with this probability, a random scale and "
                      "shift, photometric distortion and a flip.\n\n"
                      "A mosaic draws its other three images from anywhere in the split. So it "
                      "needs a layout on a local disk, and does not work on shards or a mixture, "
                      "or with captions. If one of the three is bad, the image stands alone.",
           .applies_to = {Trait::targets},
           .in_evaluation = false,
           .see = "detect.md#recipes"}}};
}

}  // namespace stoker::detail::option_groups
