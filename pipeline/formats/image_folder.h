#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/formats/image_signatures.h"

namespace stoker::detail {

/// Whether its records are image files, with or without annotations.
bool is_image_folder(const Catalog& data);

/// The label of an image that lies in no class folder. Only an inspection is given such images.
inline constexpr std::int64_t no_label = -1;

/// Image files, in the order of their labels. `names` has every class.
std::shared_ptr<const Catalog> open_images(std::map<std::int64_t, std::vector<DataFile>> by_label,
                                           std::vector<std::string> names, const Limits& limits);

/// What a table says of some images.
struct ImageRows {
  /// The table's columns, and last the field `image`. If a field `label` has the role of one, it is
  /// in no row, but is each record's own.
  Schema fields;
  std::vector<std::string> minor_fields;
  /// One for each image, in `Encoding::row`.
  std::vector<Buffer> rows;

  /// The rest is for annotated images. If there are masks, theirs is the field before the last.
  std::string format = "image_folder";
  Annotations annotations;
  std::vector<DataFile> masks;
  /// For each image, why it is a bad record, or nothing.
  std::vector<std::string> problems;
};

/// Image files in the order of a table, each with a label. `names` may be empty.
std::shared_ptr<const Catalog> open_images_of_table(std::vector<DataFile> files,
                                                    std::vector<std::int64_t> labels,
                                                    std::vector<std::string> names, ImageRows table,
                                                    const Limits& limits);

/// Reads the record of one of the files, outside any pipeline. Throws DataError.
Record image_record(const Catalog& images, std::size_t index);

/// One for each of the files.
std::span<const std::int64_t> labels_of_images(const Catalog& images);

/// The same files in the same order. `labels` has the new label for each old one.
std::shared_ptr<const Catalog> with_other_labels(const Catalog& images,
                                                 std::span<const std::int64_t> labels);

/// A catalog of images with the same classes. `thin_out` is given each class's files in turn.
std::shared_ptr<const Catalog> with_fewer_images(
    const Catalog& images, const std::function<void(std::vector<DataFile>&)>& thin_out);

/// Listing a million files cannot afford to open them, so such a name is enough to count as an
/// image. The content decides how it is decoded.
bool has_image_name(const DataFile& file);

/// Throws ConfigError if `folder`, which is the `what`, lies where the next reader of `patterns`
/// would take it for one more class, and number the others differently.
void check_not_among_images(std::string_view what, const std::string& folder,
                            std::span<const std::string> patterns, const Catalog& data);

}  // namespace stoker::detail
