#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "stoker/pipeline/image/recipe.h"
#include "stoker/pipeline/transform.h"

namespace stoker {

/// Takes fields from records: columns of tables, features of tf.Examples and tf.SequenceExamples,
/// files of WebDataset samples and values in their JSON, or those of any other `RecordParser`. Each
/// keeps its name. `specification` is a list of `name:type[shape] pad P=default`:
///
///     "fare:float32=0, tokens:int32[?] pad -100, boxes:float32[?,4]=[], txt:string, jpg:image"
///
/// The types are bool, the integers, the floats, string (UTF-8), bytes, and image, which `recipe`
/// decodes. With no shape a feature has one value, and `?` is an axis that varies: see
/// `Field::varies`. A feature list's first axis is its steps. A record is a bad one if it lacks a
/// feature that has no default, or has a number that does not fit its type.
///
/// The types mask, boxes and keypoints follow the first image. Beside boxes, each list has a value
/// for each box, and loses those of the boxes that are cropped away.
///
/// Throws ConfigError for a specification that it cannot read.
std::shared_ptr<const Transform> features(std::string_view specification,
                                          image::Recipe recipe = image::none());

/// Gives records as they are stored: the rows of a table, a .npy file or a format of your own as
/// their fields, a line as the field `text`, and any other record as the field `bytes`. Those two
/// are uint8, and vary in length.
std::shared_ptr<const Transform> as_stored();

namespace detail {
/// Gives `RecordParser::default_fields`. It is `as_stored`, but for a tar, whose files it gives
/// apart, and for JSON Lines. `recipe` decodes the columns of a table that are images.
std::shared_ptr<const Transform> default_fields(const std::optional<image::Recipe>& recipe = {});
bool is_image_column(const Field& field, const DataInfo& data);
}  // namespace detail

}  // namespace stoker
