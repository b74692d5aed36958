#include "stoker/pipeline/layout/annotated/path_roles.h"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {

FolderKind kind_of_folder(std::string_view name) {
  using Words = std::initializer_list<std::string_view>;
  const std::string lower = lower_case(name);
  const auto has = [&](Words parts, Words words) {
    return std::ranges::any_of(parts,
                               [&](auto part) { return lower.find(part) != std::string::npos; }) ||
           std::ranges::any_of(words, [&](auto word) { return has_word(name, word); });
  };
  if (lower == "seg" || (lower.find("unlabel") == std::string::npos &&
                         has({"mask", "annot", "label", "segmentation", "truth", "trimap"},
                             {"gt", "gtfine", "ann", "anns", "segs", "xml", "xmls"}))) {
    return FolderKind::annotations;
  }
  return has({"image", "img"}, {"photos", "pictures", "pics", "frames", "rgb", "input", "inputs",
                                "original", "originals"})
             ? FolderKind::images
             : FolderKind::other;
}

SplitRole role_of_annotated_folder(std::string_view name) {
  if (lower_case(name).ends_with("annot")) name.remove_suffix(5);  // As in CamVid's trainannot.
  const SplitName split = split_of_folder(name);
  const bool says_kind =
      kind_of_folder(name) != FolderKind::other && std::ranges::count(split.rest, ' ') <= 2;
  return split.is_plain() || says_kind ? split.role : SplitRole::none;
}

FolderPlace place_of_folder(std::string_view relative) {
  FolderPlace place;
  while (!relative.empty()) {
    const std::string_view name = relative.substr(0, relative.find('/'));
    relative.remove_prefix(std::min(name.size() + 1, relative.size()));
    const FolderKind kind = kind_of_folder(name);
    const SplitRole role = role_of_annotated_folder(name);
    if (kind != FolderKind::other) place.kind = kind;
    if (role != SplitRole::none) {
      place.role = role;
      place.key += to_string(role) + "/";
    } else if (kind == FolderKind::other && !name.starts_with('.')) {
      place.key.append(name).append("/");
    }
  }
  return place;
}

std::string_view last_name(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  return path.substr(path.rfind('/') + 1);
}

std::string_view stem_of(std::string_view path) {
  const std::string_view name = last_name(path);
  return name.substr(0, name.rfind('.'));
}

bool is_named_as_mask(std::string_view path) {
  const std::string stem = lower_case(stem_of(path));
  const std::size_t mark = stem.find_last_of("_-.");
  return mark != std::string::npos &&
         (stem.substr(mark + 1) == "mask" || stem.substr(mark + 1) == "seg");
}

std::string bare_stem(std::string_view stem) {
  constexpr auto marks = std::to_array<std::string_view>(
      {"mask", "seg", "segmentation", "gt", "label", "l", "lab", "anno", "image", "img", "sat",
       "leftimg8bit", "gtfine", "labelids"});
  std::string bare;
  while (!stem.empty()) {
    const std::string_view word = stem.substr(0, stem.find_first_of("_-. "));
    stem.remove_prefix(std::min(word.size() + 1, stem.size()));
    if (std::ranges::count(marks, lower_case(word)) == 0) bare.append(word).append("_");
  }
  return bare;
}

}  // namespace stoker::detail
