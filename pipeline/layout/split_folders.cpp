#include "stoker/pipeline/layout/split_folders.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

std::size_t count_roles(std::span<const SplitRole> roles) {
  std::set<SplitRole> found(roles.begin(), roles.end());
  found.erase(SplitRole::none);
  return found.size();
}

// Whether there are two or more folders of images in it, perhaps within a wrapper.
bool has_classes(Folder& folder) {
  const std::vector<Folder*> below = folder.folders_with(image_format());
  return below.size() > 1 || (below.size() == 1 && has_classes(*below[0]));
}

// A format that nests has numbered folders, such as test80, which are runs of self-play and not
// splits.
bool can_name_split(const std::string& name, const Format& format) {
  return !format.nests() || (split_of_folder(name).is_plain() && without_digits(name) == name);
}

std::vector<SplitRole> roles_of(std::span<Folder* const> folders, const Format& format) {
  std::vector<std::string> names = folder_names(folders);
  for (std::string& name : names) {
    if (!can_name_split(name, format)) name.clear();
  }
  return roles_among(
      names, [&](std::size_t i) { return &format != &image_format() || has_classes(*folders[i]); });
}

DataLayout::Split split_in(const Folder& folder, SplitRole role) {
  return {.name = folder.name(), .role = role, .path = folder.path()};
}

// One level of folders, of which some have the names of splits.
class Siblings {
 public:
  Siblings(Folder& base, const Format& format, const Search& search)
      : base_(&base), format_(&format), search_(&search) {
    const std::vector<Folder*> folders = base.folders_with(format);
    const std::vector<SplitRole> roles = roles_of(folders, format);
    for (std::size_t i = 0; i < folders.size(); ++i) {
      const bool is_asked_for = folders[i]->name() == search.named_split();
      SplitRole role = roles[i];
      if (role == SplitRole::none && is_asked_for) role = SplitRole::other;
      if (role == SplitRole::none) {
        others_.push_back(folders[i]);
      } else {
        splits_.push_back({split_in(*folders[i], role), folders[i]});
      }
    }
    several_roles_ = count_roles(roles) > 1;
  }

  // Empty unless there are several.
  std::vector<SplitFolder> splits() && {
    const bool has_own = !is_images() && base_->has_own(*format_) && !is_textual(format_);
    if (splits_.empty()) return {};
    if (others_.empty() && !has_own)
      return splits_.size() > 1 ? splits_ : std::vector<SplitFolder>();
    const auto train = std::ranges::find(splits_, SplitRole::train,
                                         [](const SplitFolder& one) { return one.split.role; });
    const bool has_train = train != splits_.end();
    if (has_train && several_roles_ && !has_own) return splits_;
    if (is_images() && has_train && !has_classes(*train->folder)) return {};
    if (!is_images() && search_->reads_all_splits()) return {};
    if (!has_train) add_rest();
    if (search_->named_split().empty()) refuse();
    return splits_;
  }

 private:
  bool is_images() const { return format_ == &image_format(); }

  void add_rest() {
    SplitFolder rest{{.name = "train", .role = SplitRole::train, .path = base_->path()}, base_};
    for (const SplitFolder& one : splits_) rest.without.push_back(one.folder);
    splits_.insert(splits_.begin(), std::move(rest));
  }

  [[noreturn]] void refuse() const {
    std::vector<Reading> readings;
    for (const SplitFolder& one : splits_) {
      if (is_images() && one.without.empty() && !has_classes(*one.folder)) continue;
      readings.push_back(reading_of_split(one.split.name));
      if (!one.without.empty()) readings.back().meaning = "all but " + splits_.back().split.name;
    }
    readings.push_back(
        is_images()
            ? Reading{"each folder as a class", "--layout=plain", {escape_pattern(base_->path())}}
            : Reading{"all of it together", "--split=all"});
    search_->refuse(fmt::format("{} has the name of a split, and lies beside {}, which has not.",
                                splits_.back().folder->path(),
                                others_.empty() ? "data in " + base_->path() : others_[0]->path()),
                    std::move(readings));
  }

  Folder* base_;
  const Format* format_;
  const Search* search_;
  std::vector<SplitFolder> splits_;
  std::vector<Folder*> others_;
  bool several_roles_ = false;
};

// Only a split that is asked for by name is looked for, and only at the top.
FolderSplits plain_splits(Folder& root, const Format& format, const Search& search) {
  FolderSplits found{.base = &root};
  if (search.named_split().empty() || (&format != &image_format() && root.has_own(format)))
    return found;
  for (Folder* below : root.folders_with(format)) {
    const SplitName name = split_of_folder(below->name());
    if (name.is_plain() || below->name() == search.named_split())
      found.splits.push_back(
          {split_in(*below, name.is_plain() ? name.role : SplitRole::other), below});
  }
  return found;
}

}  // namespace

std::vector<SplitRole> roles_among(std::span<const std::string> names,
                                   const std::function<bool(std::size_t)>& looks_split) {
  std::vector<SplitName> splits;
  std::map<std::string, std::set<SplitRole>> by_rest;
  std::set<SplitRole> named;
  const bool has_opposite = std::ranges::count(names, "invalid", lower_case) > 0;
  for (const std::string& name : names) {
    const bool is_class = has_opposite && lower_case(name) == "valid";
    const SplitName& split = splits.emplace_back(is_class ? SplitName() : split_of_folder(name));
    if (split.role == SplitRole::none) continue;
    by_rest[split.rest].insert(split.role);
    named.insert(split.role);
  }
  std::vector<SplitRole> roles(names.size(), SplitRole::none);
  if (named.size() == named.count(SplitRole::other)) return roles;
  const auto unnamed = std::ranges::count(splits, SplitRole::none, &SplitName::role);
  const bool mostly_splits = named.size() > 1 && 2 * unnamed <= std::ssize(names);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const SplitName& split = splits[i];
    if (split.role == SplitRole::none) continue;
    if (split.is_plain() || by_rest[split.rest].size() > 1 || (mostly_splits && looks_split(i)))
      roles[i] = split.role;
  }
  return roles;
}

std::optional<EnclosingSplit> split_named(const std::string& folder, Search& search) {
  if (search.is_plain()) return std::nullopt;
  std::filesystem::path path = absolute_path(folder, std::filesystem::current_path());
  const SplitName own = split_of_folder(path.filename().string());
  if (own.role == SplitRole::none) return std::nullopt;
  EnclosingSplit found{{.name = path.filename(), .role = own.role, .path = folder}};
  // An archive that was unpacked into a folder of its name gives seg_test/seg_test.
  for (;; path = path.parent_path()) {
    const SplitName above = split_of_folder(path.parent_path().filename().string());
    if (above.role != own.role || above.rest != own.rest) break;
  }
  try {
    Folder& base = search.around(path.parent_path());
    for (Folder* sibling : base.folders()) {
      const SplitName name = split_of_folder(sibling->name());
      if (name.role == SplitRole::none || name.role == own.role || name.rest != own.rest) continue;
      found.has_others = true;
      found.base = &base;
      if (name.role == SplitRole::train && found.train == nullptr) found.train = sibling;
    }
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): the folder above may be private.
  }
  const bool is_sure = found.has_others || (own.is_plain() && own.role != SplitRole::other);
  return is_sure ? std::optional(std::move(found)) : std::nullopt;
}

FolderSplits find_splits(Folder& root, const Format& format, Search& search) {
  if (search.is_plain()) return plain_splits(root, format, search);
  FolderSplits found{.base = &root};
  if (can_name_split(root.name(), format)) found.whole = split_named(root.path(), search);
  while (true) {
    Folder& base = *found.base;
    const bool has_own = &format != &image_format() && base.has_own(format);
    if (!has_own) base.check_links();
    found.splits = Siblings(base, format, search).splits();
    const std::vector<Folder*> below = base.folders_with(format);
    if (!found.splits.empty() || below.size() != 1 || has_own) return found;
    found.base = below[0];
    const SplitName name = split_of_folder(found.base->name());
    const bool is_split = name.is_plain() && can_name_split(found.base->name(), format);
    // Within val/, a folder called train is a class.
    if (!found.whole && (is_split || found.base->name() == search.named_split())) {
      found.whole = {.split = split_in(*found.base, is_split ? name.role : SplitRole::other),
                     .has_others = true};
    }
  }
}

bool has_split_folders(Folder& folder, const Format& format) {
  const std::vector<Folder*> all = folder.folders();
  const auto is_named = [](const Folder* below) {
    return split_of_folder(below->name()).role != SplitRole::none;
  };
  return std::ranges::count_if(all, is_named) > 1 &&
         count_roles(roles_of(folder.folders_with(format), format)) > 1;
}

void refuse_data_sets(Folder& base, const Format& format, const Search& search) {
  constexpr std::size_t most_shown = 5;
  const std::vector<Folder*> folders = base.folders_with(format);
  const std::string path = escape_pattern(base.path());
  std::vector<Reading> readings;
  for (const Folder* folder : std::span(folders).first(std::min(folders.size(), most_shown)))
    readings.push_back({folder->name(), "", {escape_pattern(folder->path())}});
  if (&format == &image_format()) {
    readings.push_back({"each folder as a class", search.plain_flags(), {path}});
  } else if (base.has_own(format)) {
    readings.push_back({"the files at the top", "--layout=plain", {path}});
  }
  if (&format != &image_format() || has_classes(*folders[0]))
    readings.push_back(
        {"all of them together", "", {(std::filesystem::path(path) / "*").string()}});
  search.refuse(fmt::format("{} seems to hold several data sets, in {:.200}.", base.path(),
                            fmt::to_string(fmt::join(folder_names(folders), ", "))),
                std::move(readings));
}

}  // namespace stoker::detail
