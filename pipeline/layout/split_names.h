#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

// What names say of splits. A name's words end at all that is no letter, and before a capital.

namespace stoker::detail {

struct SplitName {
  /// Whether the name says nothing but its split, as Training, seg_train and val2017 do.
  bool is_plain() const noexcept { return role != SplitRole::none && rest.empty(); }

  SplitRole role = SplitRole::none;
  /// The words that say something else, such as "cars" in cars_train and "bullet" in bullet_train.
  std::string rest;
};

SplitName split_of_folder(std::string_view name);

/// Whether it is a name for any images at all, such as "images" or "unknown", and so for no class.
bool is_generic_name(std::string_view name);

struct FileSplit {
  SplitRole role = SplitRole::none;
  /// The part of the file's name before the split's word.
  std::string prefix;
};

/// One for each file. None has a role where a few of many unlike names merely have such a word.
std::vector<FileSplit> splits_of_files(std::span<const DataFile> files);

bool has_word(std::string_view name, std::string_view word);

/// What the names of a series of shards have in common.
std::string without_digits(std::string_view name);

inline bool is_held_out(SplitRole role) noexcept {
  return role == SplitRole::validation || role == SplitRole::test;
}

}  // namespace stoker::detail
