#include "stoker/pipeline/layout/annotated/site.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {
namespace {

bool is_of_a_data_set(std::string_view folder) {
  return kind_of_folder(last_name(folder)) != FolderKind::other ||
         role_of_annotated_folder(last_name(folder)) != SplitRole::none;
}

// Returns its sub-folders.
std::vector<std::string> glimpse_at(Glimpse& folder) {
  constexpr std::size_t most_of_a_kind = 32;
  std::vector<std::string> below;
  std::map<std::string, std::size_t> kinds;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder.path, error);
       !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    const std::string name(last_name(entry->path().native()));
    std::error_code unknown;
    if (name.starts_with('.') || is_system_folder(name)) continue;
    if (has_image_name({name})) {
      ++folder.images;
      folder.named_as_masks += is_named_as_mask(name) ? 1 : 0;
    } else if (entry->is_directory(unknown)) {
      below.push_back(folder.path + name + "/");
    } else if (entry->is_regular_file(unknown) &&
               (++kinds[lower_case_extension(name)] <= most_of_a_kind || name == "classes.txt" ||
                name == "labels.txt")) {
      folder.others.push_back(folder.path + name);
    }
  }
  std::ranges::sort(below);
  std::ranges::sort(folder.others);
  return below;
}

}  // namespace

Site::Site(std::string base, std::string named, const std::string& pattern,
           const OpenOptions& options)
    : base_(std::move(base)),
      named_(std::move(named)),
      search_(options),
      targets_(parse_targets(options.annotations.targets)) {
  constexpr std::size_t few_folders = 12;
  constexpr std::size_t most_folders = 96;
  constexpr std::ptrdiff_t deepest = 4;
  search_.begin(pattern);
  folders_.push_back({base_});
  for (std::size_t next = 0; next < folders_.size(); ++next) {
    check_not_stopped(options.stop);
    std::vector<std::string> below = glimpse_at(folders_[next]);
    // Beside a split that was named there may be anything at all.
    if (below.size() > few_folders || (next == 0 && named_ != base_ && !names_a_file()))
      std::erase_if(below, [](const std::string& folder) { return !is_of_a_data_set(folder); });
    for (std::string& folder : below) {
      if (folders_.size() < most_folders &&
          std::ranges::count(folder.substr(base_.size()), '/') <= deepest)
        folders_.push_back({std::move(folder)});
    }
  }
}

bool Site::has_images() const {
  return std::ranges::any_of(folders_, [](const Glimpse& folder) {
    return folder.images > 0 || kind_of_folder(last_name(folder.path)) == FolderKind::images;
  });
}

std::vector<std::string> Site::glimpsed(std::initializer_list<std::string_view> endings) const {
  std::vector<std::string> paths;
  for (const std::string_view ending : endings) {
    for (const Glimpse& folder : folders_) {
      std::ranges::copy_if(folder.others, std::back_inserter(paths), [&](const std::string& path) {
        return lower_case(path).ends_with(ending);
      });
    }
  }
  return paths;
}

const std::vector<DataFile>& Site::files() {
  if (!files_.empty()) return files_;
  Matches top = list_folder(base_, options().stop);
  files_ = std::move(top.files);
  for (const std::string& folder : top.folders) {
    if (named_ != base_ && !names_a_file() && !is_of_a_data_set(folder)) continue;
    walk_folders(folder, [&](std::vector<DataFile> some) {
      check_not_stopped(options().stop);
      if (!some.empty() && !is_system_folder(last_name(folder_of(some[0]))))
        std::ranges::move(some, std::back_inserter(files_));
      return true;
    });
  }
  return files_;
}

const FolderPlace& Site::place_of(std::string_view path) {
  const std::string_view folder = path.substr(0, path.rfind('/') + 1);
  if (folder != last_folder_) {
    last_folder_ = folder;
    last_place_ = place_of_folder(folder.substr(folder.starts_with(base_) ? base_.size() : 0));
    if (last_place_.role == SplitRole::none)
      last_place_.role = role_of_annotated_folder(last_name(base_));
  }
  return last_place_;
}

bool Site::insists() const {
  return names_a_file() || !options().format.empty() || wants("mask") || wants("boxes") ||
         wants("keypoints") || wants("instance_masks") || wants("caption");
}

bool Site::has_class_folders(std::span<const AnnotatedImage> images) const {
  if (insists()) return false;
  std::set<std::string, std::less<>> names;
  for (const AnnotatedImage& one : images) names.emplace(last_name(folder_of(one.image)));
  return std::ranges::count_if(names, [](const std::string& name) {
           return !is_of_a_data_set(name) && !is_generic_name(name);
         }) > 1;
}

std::vector<std::string> Site::listed_classes(std::initializer_list<std::string_view> endings) {
  const std::vector<std::string> files =
      options().labels_file.empty() ? glimpsed(endings) : std::vector{options().labels_file};
  if (files.empty()) return {};
  search_.layout().labels_files.push_back(files[0]);
  return read_labels(files[0]).names;
}

bool Site::choose(std::vector<DataLayout::Split>& splits) {
  using Split = DataLayout::Split;
  const auto bare = std::ranges::stable_partition(splits, &Split::has_labels);
  const std::span annotated(splits.begin(), bare.begin());
  if (annotated.empty()) return false;
  const std::string place = names_a_file() || named_ != base_ ? named_ : base_;
  if (splits.size() == 1 && splits[0].role == SplitRole::none) {
    search_.choose_unsplit(place);
    splits[0].is_read = true;
    return true;
  }
  const bool has_training = std::ranges::count(annotated, SplitRole::train, &Split::role) > 0;
  for (Split& split : splits) {
    if (split.role != SplitRole::none) continue;
    split.role = has_training || !split.has_labels ? SplitRole::other : SplitRole::train;
    if (split.name.empty()) split.name = to_string(split.role);
  }
  const std::string wanted = search_.named_split();
  if (std::ranges::count(bare, wanted, &Split::name) > 0 &&
      std::ranges::count(annotated, wanted, &Split::name) == 0) {
    throw ConfigError(fmt::format(
        "the split {} of {} has no annotations. --format=images reads its images alone.", wanted,
        place));
  }
  search_.choose(annotated, place, /*can_merge=*/false);
  return true;
}

std::string head_of(const std::string& path, std::size_t bytes) {
  std::string head(bytes, '\0');
  std::ifstream file(path, std::ios::binary);
  head.resize(file.read(head.data(), std::ssize(head)).gcount());
  return head;
}

}  // namespace stoker::detail
