#include "stoker/pipeline/layout/class_folders.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/layout/class_names.h"

namespace stoker::detail {
namespace {

void move_to_end(std::vector<DataFile> more, std::vector<DataFile>& files) {
  if (files.empty()) {
    files = std::move(more);
  } else {
    std::ranges::move(more, std::back_inserter(files));
  }
}

std::vector<std::string> names_with_images(Folder& folder) {
  return folder_names(folder.folders_with(image_format()));
}

// As for years and dates, by which people sort the images of one class.
bool is_date(const std::string& name) {
  return (name.starts_with("19") || name.starts_with("20")) && name.size() >= 4 &&
         name.find_first_not_of("0123456789-_.") == std::string::npos;
}

// Without a labels.txt, all the names in the order of their bytes.
std::vector<std::string> sorted_names(std::vector<std::string> names) {
  std::set<std::string> keys;
  std::erase_if(names,
                [&](const std::string& name) { return !keys.insert(name_key(name)).second; });
  std::ranges::sort(names);
  return names;
}

[[noreturn]] void refuse_unknown_class(const DataFile& image, const std::string& name,
                                       const ClassOrder& order) {
  throw ConfigError(
      fmt::format("{} is in the class '{}', which {} lacks. Add it there, or pass {}.", image.path,
                  name, order.source(),
                  order.is_from_file() ? "--labels_file=none"
                                       : "that split's folder as --data with --layout=plain"));
}

}  // namespace

std::vector<DataFile> take_all_images(Folder& folder) {
  std::vector<DataFile> images = folder.take_images();
  for (Folder* below : folder.folders()) move_to_end(take_all_images(*below), images);
  return images;
}

ClassFolders::Level ClassFolders::find_classes(const SplitFolder& split,
                                               const ClassOrder* order) const {
  const auto is_other_split = [&](Folder* below) {
    return std::ranges::count(split.without, below) > 0;
  };
  Folder* folder = split.folder;
  while (true) {
    folder->check_links();
    std::vector<Folder*> below = folder->folders_with(image_format());
    std::erase_if(below, is_other_split);
    if (below.empty()) return {folder};
    if (below.size() > 1 || search_->is_plain()) break;
    Folder& only = *below[0];
    if (order != nullptr && order->find(only.name())) break;
    const std::size_t inner = only.folders_with(image_format()).size();
    if (inner > 1 || (inner == 1 && !only.has_own(image_format()))) {
      folder = &only;
      continue;
    }
    const bool is_in_split = split.split.role != SplitRole::none;
    if (is_in_split && (is_generic_name(only.name()) || split_of_folder(only.name()).is_plain()))
      return {folder};
    break;
  }
  // An empty class keeps its label, so that two splits number their classes alike. A folder of
  // other files is no class, and neither is the one that `stoker train` makes.
  Level level{folder, folder->folders()};
  std::erase_if(level.classes, [&](Folder* below) {
    if (is_other_split(below)) return true;
    if (below->holds(image_format())) return false;
    return below->name() == "runs" || !(search_->is_plain() || below->is_empty());
  });
  return level;
}

const ClassOrder* ClassFolders::order_in_file(const std::string& path,
                                              std::span<const std::string> folders) {
  const std::string& chosen = search_->options().labels_file;
  const std::string& file = chosen.empty() ? path : chosen;
  if (file.empty() || chosen == "none") return nullptr;
  if (const auto known = orders_.find(file); known != orders_.end()) return &known->second;
  search_->layout().labels_files.push_back(file);
  return &orders_.emplace(file, ClassOrder::of_file(file, search_->labels_text(file), folders))
              .first->second;
}

const ClassOrder* ClassFolders::order_of(const Level& level, Folder* beside, bool by_folders) {
  const std::vector<std::string> names = folder_names(level.classes);
  const ClassOrder* order = order_in_file(nearest_labels_file(level.folder, beside), names);
  if (order != nullptr || !by_folders) return order;
  const std::string& source = level.folder->path();
  return &orders_.try_emplace(source, ClassOrder::of_folders(source, names)).first->second;
}

// Null unless `train` has classes.
const ClassOrder* ClassFolders::order_of_training(Folder* train, Folder* base) {
  if (train == nullptr) return nullptr;
  const auto [known, is_new] = training_orders_.try_emplace(train);
  if (is_new) {
    const Level level = find_classes({{.role = SplitRole::train}, train}, nullptr);
    if (!level.classes.empty()) known->second = order_of(level, base, /*by_folders=*/true);
  }
  return known->second;
}

// The sub-folders of a class are part of it, unless they show that it is something else.
void ClassFolders::check_are_classes(const Level& level) const {
  std::vector<Folder*> classes = level.classes;
  std::erase_if(classes, [](Folder* folder) { return !folder->holds(image_format()); });
  if (search_->is_plain() || classes.size() < 2) return;
  const std::vector<std::string> names = folder_names(classes);
  const std::set<std::string> known(names.begin(), names.end());
  const std::vector<std::string> first = names_with_images(*classes[0]);
  bool all_alike = first.size() > 1 && !std::ranges::all_of(first, is_date);
  for (Folder* folder : classes) {
    const std::vector<std::string> inner = names_with_images(*folder);
    all_alike = all_alike && inner == first && !folder->has_own(image_format());
    const auto copies =
        std::ranges::count_if(inner, [&](const auto& name) { return known.contains(name); });
    if (has_split_folders(*folder, image_format()))
      refuse_data_sets(*level.folder, image_format(), *search_);
    const bool is_all_images =
        has_word(folder->name(), "images") && is_generic_name(folder->name());
    if (copies < 2 && !is_all_images && folder->name() != "JPEGImages") continue;
    search_->refuse(
        fmt::format("{} seems to hold {}, and to be no class.", folder->path(),
                    copies > 1 ? "a copy of the classes beside it" : "the data set's images"),
        {{"that folder alone", "", {escape_pattern(folder->path())}},
         {"each folder as a class",
          search_->plain_flags(),
          {escape_pattern(level.folder->path())}}});
  }
  if (all_alike) refuse_data_sets(*level.folder, image_format(), *search_);
}

std::size_t ClassFolders::add_level(const Level& level, const ClassOrder* order) {
  check_are_classes(level);
  std::size_t images = 0;
  for (Folder* folder : level.classes)
    images += groups_.emplace_back(folder->name(), take_all_images(*folder), order).images.size();
  const std::size_t loose = level.folder->count_own_images();
  if (loose <= images || search_->is_plain()) return images;
  const std::string path = escape_pattern(level.folder->path());
  const auto first = std::ranges::find_if(level.folder->files(), has_image_name);
  search_->refuse(
      fmt::format("{} has {} images in no class folder, and only {} in its sub-folders.",
                  level.folder->path(), loose, images),
      {{"the sub-folders as classes", search_->plain_flags(), {path}},
       {"the other images, without labels",
        search_->plain_flags(),
        {(std::filesystem::path(path) / "*").string() +
         first->path.substr(first->path.rfind('.'))}}});
}

void ClassFolders::add_splits(std::span<const SplitFolder> folders, const std::string& place,
                              const ClassOrder* order, Folder* beside) {
  std::vector<DataLayout::Split> splits;
  std::vector<Level> levels;
  for (const SplitFolder& one : folders) {
    const bool gives_order = order == nullptr && one.split.role == SplitRole::train;
    const Level level = gives_order ? find_classes(one, nullptr) : Level();
    if (!level.classes.empty()) order = order_of(level, beside, /*by_folders=*/true);
  }
  for (const SplitFolder& one : folders) {
    levels.push_back(find_classes(one, order));
    splits.push_back(one.split);
    splits.back().has_labels = !levels.back().classes.empty() || search_->is_plain();
  }
  search_->choose(splits, place, /*can_merge=*/false);
  // Of several training splits, the one that is read has its own classes.
  const bool has_rivals =
      std::ranges::count(splits, SplitRole::train, &DataLayout::Split::role) > 1;
  for (std::size_t i = 0; i < splits.size(); ++i) {
    if (!splits[i].is_read) {
      folders[i].folder->mark(folders[i].without.empty() && splits[i].has_labels
                                  ? Folder::Use::other_split
                                  : Folder::Use::none);
    } else if (levels[i].classes.empty()) {
      const std::string name = splits[i].has_labels ? splits[i].name : "";
      splits[i].files =
          groups_.emplace_back(name, take_all_images(*folders[i].folder)).images.size();
    } else {
      const bool is_own = order == nullptr || (has_rivals && splits[i].role == SplitRole::train);
      splits[i].files =
          add_level(levels[i], is_own ? order_of(levels[i], beside, /*by_folders=*/false) : order);
    }
  }
  search_->add(splits);
}

// As in cat/train, cat/test, dog/train and dog/test.
bool ClassFolders::add_splits_within_classes(const Level& level, const ClassOrder* order) {
  const auto has_splits = [](Folder* folder) {
    const std::vector<Folder*> below = folder->folders_with(image_format());
    return std::ranges::all_of(below,
                               [](Folder* split) {
                                 return split_of_folder(split->name()).is_plain() &&
                                        names_with_images(*split).empty();
                               }) &&
           (!folder->has_own(image_format()));
  };
  const auto has_several = [](Folder* folder) {
    return has_split_folders(*folder, image_format());
  };
  if (search_->is_plain() || !std::ranges::all_of(level.classes, has_splits) ||
      std::ranges::none_of(level.classes, has_several)) {
    return false;
  }
  std::vector<DataLayout::Split> splits;
  const auto split_of = [&](const Folder& folder) -> DataLayout::Split& {
    const SplitRole role = split_of_folder(folder.name()).role;
    const auto known = std::ranges::find(splits, role, &DataLayout::Split::role);
    return known != splits.end() ? *known
                                 : splits.emplace_back(to_string(role), role, level.folder->path());
  };
  for (Folder* folder : level.classes) {
    for (const Folder* below : folder->folders_with(image_format())) split_of(*below);
  }
  search_->choose(splits, level.folder->path(), /*can_merge=*/true);
  for (Folder* folder : level.classes) {
    folder->mark(Folder::Use::read);
    groups_.push_back({.name = folder->name(), .order = order});
    for (Folder* below : folder->folders_with(image_format())) {
      below->mark(Folder::Use::other_split);
      DataLayout::Split& split = split_of(*below);
      if (split.is_read)
        split.files +=
            groups_.emplace_back(folder->name(), take_all_images(*below), order).images.size();
    }
  }
  search_->add(splits);
  return true;
}

// A class that is named by itself keeps its label if it lies in a held-out split.
void ClassFolders::add_one_class(const std::string& folder, std::vector<DataFile> images,
                                 Folder* beside) {
  const std::filesystem::path path = absolute_path(folder, std::filesystem::current_path());
  const std::string name = path.filename();
  std::optional<EnclosingSplit> above = split_named(path.parent_path(), *search_);
  const ClassOrder* order = above ? order_of_training(above->train, above->base) : nullptr;
  if (above && above->has_others && (order != nullptr || above->split.role == SplitRole::train)) {
    above->split.has_labels = !is_generic_name(name) || (order != nullptr && order->find(name));
    above->split.files = images.size();
    search_->choose({&above->split, 1}, above->split.path, /*can_merge=*/false);
    search_->add({&above->split, 1});
  } else {
    search_->choose_unsplit(folder);
  }
  if (order == nullptr && !images.empty() && images[0].remote) {
    order = order_in_file(search_->remote_labels_for(images[0]), {&name, 1});
  } else if (order == nullptr) {
    const bool has_file = beside != nullptr && !beside->labels_file().empty();
    const bool is_new = has_file && !orders_.contains(beside->labels_file());
    order = order_in_file(has_file ? beside->labels_file() : "",
                          is_new ? folder_names(beside->folders()) : std::vector{name});
  }
  groups_.push_back({name, std::move(images), order});
}

void ClassFolders::add_folder(Folder& root, Folder* beside) {
  const FolderSplits found = find_splits(root, image_format(), *search_);
  if (!found.splits.empty()) {
    add_splits(found.splits, found.base->path(), nullptr, beside);
    return;
  }
  const Level level = find_classes({.folder = &root}, nullptr);
  if (found.whole && (found.whole->has_others || !level.classes.empty())) {
    const EnclosingSplit& whole = *found.whole;
    add_splits(std::array{SplitFolder{whole.split, &root}}, root.path(),
               order_of_training(whole.train, whole.base),
               whole.base != nullptr ? whole.base : beside);
  } else if (level.classes.empty()) {
    add_one_class(root.path(), take_all_images(root), beside);
  } else if (const ClassOrder* order = order_of(level, beside, /*by_folders=*/false);
             !add_splits_within_classes(level, order)) {
    search_->choose_unsplit(root.path());
    add_level(level, order);
  }
}

void ClassFolders::add_files(std::vector<DataFile> files, Folder* beside) {
  for (auto begin = files.begin(); begin != files.end();) {
    const std::string folder = folder_of(*begin);
    const auto end = std::find_if(begin, files.end(),
                                  [&](const DataFile& file) { return folder_of(file) != folder; });
    add_one_class(folder.empty() ? "." : folder,
                  {std::move_iterator(begin), std::move_iterator(end)}, beside);
    begin = end;
  }
}

std::shared_ptr<const Catalog> ClassFolders::open() && {
  std::vector<const ClassOrder*> orders;
  std::vector<std::string> unordered;
  for (const Group& group : groups_) {
    if (group.order == nullptr && !group.name.empty()) unordered.push_back(group.name);
    if (group.order == nullptr || std::ranges::count(orders, group.order) > 0) continue;
    orders.push_back(group.order);
    if (!group.order->is_from_file())
      unordered.insert(unordered.end(), group.order->names().begin(), group.order->names().end());
  }
  JoinedNames joined;
  std::map<const ClassOrder*, std::vector<std::int64_t>> labels;
  for (const ClassOrder* order : orders) {
    if (order->is_from_file()) labels[order] = joined.add(order->names());
  }
  joined.add(sorted_names(std::move(unordered)));

  std::map<std::int64_t, std::vector<DataFile>> by_label;
  for (Group& group : groups_) {
    if (group.images.empty()) continue;
    const auto place = group.order != nullptr ? group.order->find(group.name) : std::nullopt;
    if (group.order != nullptr && !place)
      refuse_unknown_class(group.images[0], group.name, *group.order);
    std::int64_t label = no_label;
    if (place && group.order->is_from_file()) {
      label = labels[group.order][*place];
    } else if (!group.name.empty()) {
      label = joined.add({&group.name, 1})[0];
    }
    move_to_end(std::move(group.images), by_label[label]);
  }
  for (auto& [label, images] : by_label) drop_repeats(images);
  return open_images(std::move(by_label), joined.names(), search_->options().limits);
}

}  // namespace stoker::detail
