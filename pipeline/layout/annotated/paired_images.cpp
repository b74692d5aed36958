#include "stoker/pipeline/layout/annotated/paired_images.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {

PairedImages::PairedImages(Site& site, const Test& is_image) : site_(&site) {
  for (const DataFile& file : site.files()) {
    if (!has_image_name(file) || !is_image(file)) continue;
    for (std::size_t level = 0; std::string& key : keys_of(file.path, stem_of(file.path))) {
      const auto [entry, is_new] = by_key_[level++].try_emplace(std::move(key), images_.size());
      if (!is_new) entry->second = several;
    }
    images_.push_back(&file);
  }
}

// The same place and name, the same but for words such as "mask", the same split and name, and so
// on to the name alone.
std::array<std::string, PairedImages::closeness_levels> PairedImages::keys_of(
    std::string_view path, std::string_view stem) {
  const FolderPlace& place = site_->place_of(path);
  const std::string role = to_string(place.role) + "/";
  const std::string whole(stem);
  const std::string bare = bare_stem(stem);
  return {place.key + whole, place.key + bare, role + whole, role + bare, whole};
}

std::optional<std::pair<std::size_t, std::size_t>> PairedImages::find(std::string_view path,
                                                                      std::string_view stem) {
  const auto keys = keys_of(path, stem);
  const SplitRole role = site_->place_of(path).role;
  for (std::size_t level = 0; level < keys.size(); ++level) {
    const auto found = by_key_[level].find(keys[level]);
    if (found == by_key_[level].end()) continue;
    if (found->second == several) {
      if (level > 0 && role != SplitRole::none && level + 1 == keys.size()) break;
      throw ConfigError(
          fmt::format("{} could belong to several images with the name {}. Give each image a name "
                      "of its own, or lay the annotations' folders out as the images' are.",
                      path, stem));
    }
    // Another split's image of that name does not stand in for one that is missing.
    const SplitRole other = site_->place_of(images_[found->second]->path).role;
    if (role == SplitRole::none || other == SplitRole::none || role == other)
      return std::pair(found->second, level);
  }
  return std::nullopt;
}

PairedImages::Partners PairedImages::pair_with(const Test& is_partner) {
  Partners partners(images_.size());
  std::vector<std::size_t> levels(images_.size(), closeness_levels);
  for (const DataFile& file : site_->files()) {
    if (!is_partner(file)) continue;
    const auto found = find(file.path, stem_of(file.path));
    const DataFile* left_over = &file;
    if (found && found->second == levels[found->first]) {
      throw ConfigError(
          fmt::format("both {} and {} annotate {}. Move one of their folders out of the data set.",
                      partners[found->first]->path, file.path, images_[found->first]->path));
    }
    if (found && found->second < levels[found->first]) {
      levels[found->first] = found->second;
      left_over = std::exchange(partners[found->first], &file);
    }
    if (left_over != nullptr && site_->is_within_named(left_over->path))
      orphans_.push_back(left_over);
  }
  return partners;
}

void PairedImages::split_by_lists(const std::vector<ListedSplit>& listed,
                                  std::vector<DataLayout::Split>& splits,
                                  std::vector<Members>& members) {
  const bool has_train = std::ranges::count(listed, "train", &ListedSplit::name) > 0;
  for (const ListedSplit& list : listed) {
    Members own;
    for (const std::string& member : list.members) {
      if (member.ends_with('/')) {
        for (std::size_t i = 0; i < images_.size(); ++i) {
          if (images_[i]->path.starts_with(member)) own.found.push_back(i);
        }
      } else if (const auto found =
                     find(member, has_image_name({member}) ? stem_of(member) : last_name(member))) {
        own.found.push_back(found->first);
      } else if (site_->is_within_named(member)) {
        own.missing.push_back(member);
      }
    }
    std::erase_if(own.found,
                  [&](std::size_t i) { return !site_->is_within_named(images_[i]->path); });
    if (own.found.empty()) continue;
    const SplitRole role =
        has_train && list.name == "trainval" ? SplitRole::other : split_of_folder(list.name).role;
    splits.push_back({list.name, role, folder_of(*images_[own.found[0]])});
    members.push_back(std::move(own));
  }
}

// Pictures in a folder that has no annotations, and is called neither for images nor for a split,
// are plots or previews.
void PairedImages::split_by_folders(const Partners& partners,
                                    std::vector<DataLayout::Split>& splits,
                                    std::vector<Members>& members) {
  std::set<std::string> annotated;
  for (std::size_t i = 0; i < partners.size(); ++i) {
    if (partners[i] != nullptr) annotated.insert(folder_of(*images_[i]));
  }
  std::map<SplitRole, Members> by_role;
  for (std::size_t i = 0; i < images_.size(); ++i) {
    const DataFile& image = *images_[i];
    const FolderPlace& place = site_->place_of(image.path);
    const bool counts = partners.empty() || place.kind == FolderKind::images ||
                        is_held_out(place.role) || annotated.contains(folder_of(image));
    if (counts && site_->is_within_named(image.path)) by_role[place.role].found.push_back(i);
  }
  for (auto& [role, own] : by_role) {
    splits.push_back({to_string(role), role, folder_of(*images_[own.found[0]])});
    members.push_back(std::move(own));
  }
}

PairedImages::Chosen PairedImages::choose(const Partners& partners,
                                          const std::vector<ListedSplit>& listed) {
  std::vector<DataLayout::Split> splits;
  std::vector<Members> members;
  split_by_lists(listed, splits, members);
  if (splits.empty()) split_by_folders(partners, splits, members);
  std::vector<bool> is_used(images_.size());
  for (std::size_t i = 0; i < splits.size(); ++i) {
    splits[i].has_labels =
        partners.empty() || std::ranges::any_of(members[i].found, [&](std::size_t image) {
          return partners[image] != nullptr;
        });
    splits[i].files = i;  // Choosing reorders them.
    for (const std::size_t image : members[i].found) is_used[image] = true;
  }
  if (!site_->choose(splits)) return {};

  Chosen chosen;
  std::vector<bool> is_taken(images_.size());
  for (DataLayout::Split& split : splits) {
    const Members& own = members[std::exchange(split.files, 0)];
    if (!split.is_read) continue;
    split.files = own.found.size() + own.missing.size();
    for (const std::size_t image : own.found) {
      if (is_taken[image]) continue;
      is_taken[image] = true;
      chosen.images.push_back({.image = *images_[image], .id = std::ssize(chosen.images)});
      chosen.places.emplace_back(image);
    }
    for (const std::string& path : own.missing) {
      chosen.images.push_back({.image = {path}, .id = std::ssize(chosen.images)});
      chosen.places.emplace_back();
    }
  }
  if (splits[0].role != SplitRole::none) site_->search().add(splits);
  for (std::size_t i = 0; i < images_.size(); ++i) {
    if (!is_used[i] && site_->is_within_named(images_[i]->path))
      pass_over(*images_[i], site_->search().layout());
  }
  for (const DataFile* orphan : orphans_) pass_over(*orphan, site_->search().layout());
  return chosen;
}

std::vector<std::string> PairedImages::warnings() const {
  if (orphans_.empty()) return {};
  return {fmt::format("Files of annotations whose image is missing: {}, such as {}.",
                      orphans_.size(), orphans_[0]->path)};
}

std::vector<std::string> lines_of_file(const std::string& path) {
  const std::string text = read_text_file(path);
  std::vector<std::string> lines;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  return lines;
}

// VOCdevkit has a folder for each year, and their lists of one name are joined.
std::vector<ListedSplit> image_sets(Site& site, std::string_view task) {
  std::map<std::string, std::vector<std::string>> by_name;
  for (const DataFile& file : site.files()) {
    if (!file.path.ends_with(".txt")) continue;
    const std::string folder = lower_case(folder_of(file));
    const std::size_t sets = folder.rfind("/imagesets/");
    const std::string name = lower_case(stem_of(file.path));
    if (sets == std::string::npos ||
        (last_name(folder) != task && last_name(folder) != "imagesets") ||
        !split_of_folder(name).is_plain() || name.find('_') != std::string::npos)
      continue;
    for (const std::string& line : lines_of_file(file.path))
      by_name[name].push_back(fmt::format("{}/JPEGImages/{}", file.path.substr(0, sets), line));
  }
  std::vector<ListedSplit> lists;
  lists.reserve(by_name.size());
  for (auto& [name, members] : by_name) lists.push_back({name, std::move(members)});
  return lists;
}

}  // namespace stoker::detail
