// COCO: a JSON file for each split and task, and folders of images somewhere near.

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/annotated/coco_file.h"
#include "stoker/pipeline/layout/annotated/layouts.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {
namespace {

struct CocoPart {
  std::string file;
  SplitRole role = SplitRole::none;
  /// The folder that its images' names start from, and how many of their first folders are not
  /// there.
  std::string images;
  std::size_t skipped = 0;
};

std::string_view without_folders(std::string_view name, std::size_t count) {
  for (; count > 0 && name.find('/') != std::string_view::npos; --count)
    name.remove_prefix(name.find('/') + 1);
  return name;
}

// The folder in which most of the first images are. Splits may have images of the same names, so
// among those the one counts that is nearest, and called most like the file.
void locate_images(CocoPart& part, Site& site) {
  const std::vector<std::string> names = first_coco_images(part.file, site.options().stop);
  const std::string own = folder_of({part.file});
  std::tuple<std::ptrdiff_t, bool, bool, bool, bool, bool> best;
  part.images = own;
  const auto depth =
      static_cast<std::size_t>(names.empty() ? 0 : std::ranges::count(names[0], '/'));
  for (const Glimpse& folder : site.folders()) {
    const FolderPlace place = site.place_of(folder.path);
    for (std::size_t skipped = 0; skipped <= depth; ++skipped) {
      const std::ptrdiff_t found = std::ranges::count_if(names, [&](const std::string& name) {
        std::error_code absent;
        return std::filesystem::is_regular_file(
            folder.path + std::string(without_folders(name, skipped)), absent);
      });
      const bool is_others =
          place.role != part.role && place.role != SplitRole::none && part.role != SplitRole::none;
      const std::tuple fit(
          is_others ? std::min<std::ptrdiff_t>(found, 1) : 2 * found, skipped == 0,
          place.role == part.role,
          last_name(part.file).find(last_name(folder.path)) != std::string_view::npos,
          place.kind != FolderKind::annotations, folder.path.starts_with(own));
      if (found == 0 || fit <= best) continue;
      best = fit;
      part.images = folder.path;
      part.skipped = skipped;
    }
  }
}

// COCO has several files for each split. The higher, the better it suits what is wanted.
int suitability(const std::string& file, const Site& site) {
  const std::string name = lower_case(last_name(file));
  const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  if (has("caption")) return site.wants("caption") ? 4 : 1;
  if (has("keypoint")) return site.wants("keypoints") ? 4 : 2;
  return has("panoptic") || has("stuff") || has("image_info") ? 0 : 3;
}

SplitRole role_of_coco_file(const std::string& path, Site& site) {
  const DataFile file{path};
  const SplitRole own = splits_of_files({&file, 1})[0].role;
  return own != SplitRole::none ? own : site.place_of(path).role;
}

std::vector<CocoPart> coco_parts(Site& site) {
  std::vector<std::string> files = site.glimpsed({".json"});
  if (site.names_a_file() && std::ranges::count(files, site.named()) == 0)
    files.push_back(site.named());
  std::map<SplitRole, int> best;
  std::vector<CocoPart> parts;
  const auto rank = [&](const CocoPart& part) {
    return part.file == site.named() ? 5 : suitability(part.file, site);
  };
  for (const std::string& file : files) {
    if (!is_coco_file(file)) continue;
    const CocoPart& part = parts.emplace_back(CocoPart{file, role_of_coco_file(file, site)});
    best[part.role] = std::max(best[part.role], rank(part));
  }
  std::erase_if(parts, [&](const CocoPart& part) { return rank(part) < best[part.role]; });
  return parts;
}

// Gives each image its file, and counts the files that none has.
void find_files(const CocoPart& part, Site& site, std::span<AnnotatedImage> images,
                bool counts_rest) {
  std::unordered_map<std::string, DataFile> listed;
  for (DataFile& file : list_folder(part.images, site.options().stop).files) {
    std::string name(last_name(file.path));
    if (has_image_name(file)) listed.emplace(std::move(name), std::move(file));
  }
  for (AnnotatedImage& one : images) {
    const std::string name(without_folders(one.image.path, part.skipped));
    if (auto found = listed.extract(name)) {
      one.image = std::move(found.mapped());
      continue;
    }
    // A name that leads out of the folder is left missing.
    std::error_code absent;
    one.image = {part.images + name};
    const std::uintmax_t size = std::filesystem::file_size(one.image.path, absent);
    if (!absent && ("/" + name).find("/../") == std::string::npos) one.image.size = size;
  }
  std::map<std::string_view, const DataFile*> rest;
  for (const auto& [name, file] : listed) rest.emplace(name, &file);
  for (const auto& [name, file] : rest) {
    if (counts_rest) pass_over(*file, site.search().layout());
  }
}

// Leaves the parts that lie in what the user has named, with their images located.
std::vector<DataLayout::Split> splits_of_named(std::vector<CocoPart>& parts, Site& site) {
  std::erase_if(parts, [&](const CocoPart& part) {
    return site.names_a_file() && part.file != site.named();
  });
  for (CocoPart& part : parts) locate_images(part, site);
  std::erase_if(parts, [&](const CocoPart& part) {
    return !site.is_within_named(part.images) && !site.is_within_named(part.file);
  });
  std::vector<DataLayout::Split> splits;
  for (const CocoPart& part : parts) {
    const bool is_alone = std::ranges::count(parts, part.role, &CocoPart::role) == 1;
    splits.push_back({is_alone ? to_string(part.role) : std::string(stem_of(part.file)), part.role,
                      part.file,
                      part.file.find("image_info") == std::string::npos || site.names_a_file()});
  }
  return splits;
}

void add_part(AnnotatedImages part, AnnotatedImages& all) {
  std::ranges::move(part.annotations.warnings, std::back_inserter(all.annotations.warnings));
  std::vector<std::string> warnings = std::move(all.annotations.warnings);
  if (all.images.empty()) {
    all = std::move(part);
  } else {
    std::ranges::move(part.images, std::back_inserter(all.images));
    all.class_names = std::move(part.class_names);
  }
  all.annotations.warnings = std::move(warnings);
}

}  // namespace

AnnotatedImages find_coco(Site& site) {
  if (site.names_a_file() && !is_coco_file(site.named())) return {};
  std::vector<CocoPart> parts = coco_parts(site);
  const auto training = std::ranges::find(parts, SplitRole::train, &CocoPart::role);
  const std::string training_file = training == parts.end() ? "" : training->file;
  std::vector<DataLayout::Split> splits = splits_of_named(parts, site);
  if (!site.choose(splits)) return {};

  // Each split has the classes of the one for training.
  std::ranges::stable_partition(
      splits, [&](const DataLayout::Split& split) { return split.path == training_file; });
  AnnotatedImages all;
  if (!training_file.empty() && !(splits[0].path == training_file && splits[0].is_read))
    all.class_names = coco_class_names(training_file, site.options().stop);
  for (DataLayout::Split& split : splits) {
    if (!split.is_read) continue;
    const CocoPart& part = *std::ranges::find(parts, split.path, &CocoPart::file);
    AnnotatedImages own = read_coco_file(part.file, all.class_names, site.options().stop);
    if (!own.has_boxes && !own.has_captions) {
      if (!site.names_a_file()) return {};
      throw DataError({.file = part.file},
                      "its annotations have no bbox, no segmentation and no caption");
    }
    find_files(
        part, site, own.images,
        !site.names_a_file() && std::ranges::count(parts, part.images, &CocoPart::images) == 1);
    split.files = own.images.size();
    site.search().layout().labels_files.push_back(part.file);
    add_part(std::move(own), all);
  }
  if (site.place_of(splits[0].path).kind != FolderKind::annotations &&
      site.has_class_folders(all.images))
    return {};
  if (splits[0].role != SplitRole::none) site.search().add(splits);
  return all;
}

}  // namespace stoker::detail
