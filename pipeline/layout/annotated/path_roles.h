#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "stoker/pipeline/core/data_layout.h"

// What the names of folders and files say in a data set of annotated images.

namespace stoker::detail {

enum class FolderKind : std::uint8_t { other, images, annotations };

FolderKind kind_of_folder(std::string_view name);
/// The split of a folder such as val2017 or train_masks.
SplitRole role_of_annotated_folder(std::string_view name);

/// What all the folders of a path say together.
struct FolderPlace {
  /// That of the innermost which has one. So is the role.
  FolderKind kind = FolderKind::other;
  SplitRole role = SplitRole::none;
  /// It is the same for images/train/ and train_labels/.
  std::string key;
};

FolderPlace place_of_folder(std::string_view relative);

/// The last part of a path, also of a folder's that ends in a slash.
std::string_view last_name(std::string_view path);
/// That, without its ending.
std::string_view stem_of(std::string_view path);
/// Whether it is called as a mask is beside its image: a_mask.png.
bool is_named_as_mask(std::string_view path);
/// A stem without the words that only tell images from masks.
std::string bare_stem(std::string_view stem);

}  // namespace stoker::detail
