#include "stoker/pipeline/layout/annotated/annotated.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/layout/annotated/layouts.h"

namespace stoker::detail {
namespace {

struct AnnotatedLayout {
  std::string_view name;
  AnnotatedImages (*find)(Site&);
  std::string_view needs;
};

constexpr auto annotated_layouts = std::to_array<AnnotatedLayout>({
    {"coco", find_coco, "a JSON file with images and annotations"},
    {"voc", find_voc, "an XML file for each image, with its name"},
    {"yolo", find_yolo, "a .txt for each image, with its name"},
    {"masks", find_masks,
     "a folder such as masks beside one such as images, with like names in both"},
    {"images", find_images, "image files"},
});

// With a slash at its end, and in a form whose parent is a part of it.
std::string as_folder(std::string path) {
  if (!path.starts_with('/') && !path.starts_with("./") && !path.starts_with("../") && path != ".")
    path.insert(0, "./");
  return path.ends_with('/') ? path : path + "/";
}

// A data set may lie around the split, or the folder of images, that was named. The outermost comes
// first, since it has the classes of all the splits.
std::vector<std::string> possible_bases(std::string folder, bool leaves_kinds) {
  std::vector<std::string> bases{folder};
  for (int step = 0; step < 2; ++step) {
    const std::string_view name = last_name(folder);
    const bool is_split = role_of_annotated_folder(name) != SplitRole::none;
    const bool is_plain_kind = kind_of_folder(name) != FolderKind::other && name.size() <= 12;
    const bool is_within = is_split || (is_plain_kind && (leaves_kinds || step > 0));
    if (!is_within) break;
    folder.resize(folder.size() - name.size() - 1);
    bases.insert(bases.begin(), folder);
  }
  return bases;
}

std::shared_ptr<const Catalog> open_site(Site& site) {
  const std::string& format = site.options().format;
  std::array layouts = annotated_layouts;
  if (site.wants("mask") && !site.wants("boxes")) std::swap(layouts[1], layouts[3]);
  for (const AnnotatedLayout& layout : layouts) {
    const bool is_tried =
        format.empty() ? layout.name != "images" || site.wants("caption") : layout.name == format;
    if (!is_tried) continue;
    site.search().layout() = {};
    AnnotatedImages all = layout.find(site);
    if (all.images.empty()) continue;
    all.format = layout.name;
    for (AnnotatedImage& one : all.images) {
      if (one.image.path.starts_with("./")) one.image.path.erase(0, 2);
    }
    std::shared_ptr<const Catalog> data =
        open_annotated_images(std::move(all), site.options().limits);
    CatalogAccess::layout(*data) = site.search().finish();
    return data;
  }
  return nullptr;
}

std::shared_ptr<const Catalog> open_named(const std::string& pattern, const Matches& matches,
                                          const OpenOptions& options) {
  const bool is_file = matches.folders.empty();
  const std::string folder = as_folder(is_file ? folder_of(matches.files[0]) : matches.folders[0]);
  const std::string named =
      is_file ? folder + std::string(last_name(matches.files[0].path)) : folder;
  const std::string ending = lower_case_extension(named);
  if (is_file && ending != ".json" && ending != ".yaml" && ending != ".yml") return nullptr;
  const bool is_asked =
      is_file || !options.format.empty() ||
      (!options.annotations.targets.empty() && options.annotations.targets != "none");
  for (const std::string& base : possible_bases(folder, is_asked)) {
    Site site(base, named, pattern, options);
    if (!is_file && !site.has_images() && options.format.empty()) continue;
    if (auto data = open_site(site)) return data;
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<const Catalog> open_annotated(std::span<const std::string> patterns,
                                              const Matches& matches, const OpenOptions& options) {
  const auto* const asked =
      std::ranges::find(annotated_layouts, options.format, &AnnotatedLayout::name);
  const bool is_asked = asked != annotated_layouts.end();
  if (!is_asked &&
      (!options.format.empty() || options.plain_layout || options.labels_file == "none"))
    return nullptr;
  const bool is_one = patterns.size() == 1 && matches.files.size() + matches.folders.size() == 1 &&
                      (matches.files.empty() || !matches.files[0].remote);
  std::shared_ptr<const Catalog> data =
      is_one ? open_named(patterns[0], matches, options) : nullptr;
  if (data || !is_asked) return data;
  throw ConfigError(
      fmt::format("the format {} needs one folder of this machine with {}, and the data is none.",
                  asked->name, asked->needs));
}

}  // namespace stoker::detail
