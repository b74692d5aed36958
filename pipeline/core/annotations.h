#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

/// What the four numbers of a stored box are.
enum class BoxFormat : std::uint8_t {
  unknown,
  xyxy,    ///< Left, top, right and bottom.
  xywh,    ///< Left, top, width and height, as in COCO.
  cxcywh,  ///< The centre, the width and the height, as in YOLO.
  yxyx,    ///< Top, left, bottom and right, as in TensorFlow.
};

/// How to read annotated images, where their files leave it open.
struct AnnotationOptions {
  /// What comes with each image, with commas between: "mask", "boxes", "classes", "crowd",
  /// "keypoints", "instance_masks" and "caption", or "none". "mask=seg.png" also names the field.
  /// Empty goes by the recipe, and by what the data has.
  std::string targets;
  /// A `BoxFormat`'s name, with "rel_" before it for shares of the image. Empty detects it.
  std::string box_format;
  /// "indices", "binary", or the grey level or colour of each class, as in "0,127,255" or
  /// "#000000,#ff0000". Empty detects it.
  std::string mask_values;
  /// For each joint, the one that it becomes in a mirror. Empty takes the data's own.
  std::vector<std::int64_t> flip_joints;
  /// Whether annotations are of the image as EXIF turns it, where no size tells.
  std::optional<bool> are_upright;
};

/// How a mask's pixels become classes. By default they are the classes.
struct MaskReading {
  friend bool operator==(const MaskReading&, const MaskReading&) = default;

  /// Whether the darker half of the levels is 0, and the brighter half 1.
  bool is_binary = false;
  /// If set, each class's colour as 0xRRGGBB. White is otherwise ignored.
  std::vector<std::uint32_t> colours;
};

/// What a data set's records say of their images, beside a label.
struct Annotations {
  bool empty() const noexcept { return mask.empty() && !has_objects() && caption.empty(); }
  bool has_objects() const noexcept { return !boxes.empty() || !keypoints.empty(); }
  friend bool operator==(const Annotations&, const Annotations&) = default;

  /// The names of stored fields. Each is empty if the data has no such field.
  std::string mask;
  /// One field, or one for each of a box's four numbers. The same goes for the key points' three.
  std::vector<std::string> boxes;
  std::vector<std::string> keypoints;
  std::string classes;
  std::string crowd;
  std::string difficult;
  /// For each object an image file, or an outline in a form of Stoker's own.
  std::string instance_masks;
  std::string caption;
  std::string image_id;
  std::string height;
  std::string width;

  BoxFormat box_format = BoxFormat::unknown;
  /// Whether boxes and key points are in shares of the image, and not in pixels.
  bool are_shares = false;
  /// How many key points an object has, and whether each has a visibility after its x and y.
  std::int64_t joints = 0;
  bool has_visibility = true;
  std::vector<std::int64_t> flip_joints;
  MaskReading mask_reading;
  std::optional<bool> are_upright;

  /// By class, the ids that COCO's file has for them.
  std::vector<std::int64_t> category_ids;
  /// Why the masks, or the boxes, cannot be read until an option says more. Empty if they can.
  std::string mask_doubt;
  std::string box_doubt;
  /// What was found amiss that is no record's fault, in sentences for the user.
  std::vector<std::string> warnings;
};

namespace detail {

/// The targets that are named, each with the field that is given for it, if any.
using TargetList = std::map<std::string, std::string, std::less<>>;

/// These read the texts of `AnnotationOptions`, and throw ConfigError.
TargetList parse_targets(std::string_view text);
void set_box_format(std::string_view text, Annotations& annotations);
MaskReading parse_mask_values(std::string_view text);
void check_flip_joints(const std::vector<std::int64_t>& joints);

}  // namespace detail
}  // namespace stoker
