#include "stoker/pipeline/layout/record_files.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/formats/partners.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/shard_series.h"

namespace stoker::detail {
namespace {

// Each before those below it, and once however many links lead to it.
void gather_folders(Folder& folder, std::span<Folder* const> without,
                    std::set<std::pair<std::uint64_t, std::uint64_t>>& seen,
                    std::vector<Folder*>& all) {
  if (std::ranges::count(without, &folder) > 0 || !seen.insert(folder.identity()).second) return;
  all.push_back(&folder);
  for (Folder* below : folder.folders()) {
    if (below->name() != "lost+found") gather_folders(*below, without, seen, all);
  }
}

// Shards in several folders are one data set, unless each folder looks whole by itself.
bool are_several_data_sets(std::span<Folder* const> folders, const Format& format) {
  std::size_t with_data = 0;
  std::size_t with_labels = 0;
  bool repeats_a_shard = false;
  std::set<std::string_view> shards;
  for (Folder* folder : folders) {
    if (folder != folders[0] && has_split_folders(*folder, format)) return true;
    if (!folder->has_own(format)) continue;
    ++with_data;
    const bool is_described =
        std::ranges::count(folder->files(), "dataset_info.json", file_name) > 0;
    with_labels +=
        !folder->labels_file().empty() || (is_described && format.name == "arrow") ? 1 : 0;
    for (const DataFile& file : folder->files())
      repeats_a_shard |= is_in_series(file) && !shards.insert(file_name(file)).second;
  }
  return with_data > 1 &&
         (repeats_a_shard || with_labels > 1 || format.name == "idx" || format.name == "cifar");
}

// The splits that the names show, in the order of their roles. Files of none come last.
std::vector<DataLayout::Split> splits_by_role(std::span<const FileSplit> names,
                                              const std::string& place) {
  using enum SplitRole;
  std::vector<DataLayout::Split> splits;
  for (const SplitRole role : {train, validation, test, other}) {
    if (std::ranges::find(names, role, &FileSplit::role) != names.end())
      splits.push_back({.name = to_string(role), .role = role, .path = place});
  }
  return splits;
}

// A split of another name, such as "extra", is the files that have that word.
void mark_other_split(std::span<const DataFile> files, const std::string& wanted,
                      std::span<FileSplit> names) {
  if (wanted.empty() || split_of_folder(wanted).is_plain()) return;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (has_word(file_name(files[i]), wanted)) names[i].role = SplitRole::other;
  }
}

// Where no name shows a training split, the files that show none are that split.
void take_unnamed_for_training(std::span<FileSplit> names, const std::string& place,
                               std::vector<DataLayout::Split>& splits) {
  if (splits[0].role == SplitRole::train) return;
  splits.insert(splits.begin(), {.name = "train", .role = SplitRole::train, .path = place});
  for (FileSplit& name : names) {
    if (name.role == SplitRole::none) name.role = SplitRole::train;
  }
}

}  // namespace

bool RecordFiles::is_arrays() const {
  return format_->name == "idx" || format_->name == "cifar" || format_->name == "npy" ||
         format_->name == "arrays";
}

// torchvision leaves each of MNIST's files both packed and unpacked.
void RecordFiles::pass_over_copies(std::vector<DataFile>& files) {
  if (is_arrays()) search_->layout().passed_over_files += drop_compressed_copies(files);
}

std::vector<DataFile> RecordFiles::take(Folder& top, std::span<Folder* const> without,
                                        Folder* beside) {
  std::vector<Folder*> folders;
  if (search_->is_plain() && !format_->nests()) {
    folders = {&top};
  } else {
    std::set<std::pair<std::uint64_t, std::uint64_t>> seen;
    gather_folders(top, without, seen, folders);
  }
  if (!format_->nests() && without.empty() && are_several_data_sets(folders, *format_))
    refuse_data_sets(top, *format_, *search_);

  std::vector<std::vector<DataFile>> own;
  std::set<std::string> kinds_of_name;
  for (Folder* folder : folders) {
    own.push_back(folder->holds(*format_) || format_->nests() ? folder->take_records(*format_)
                                                              : std::vector<DataFile>());
    if (folders.size() == 1 || format_->nests()) continue;
    for (const DataFile& file : own.back()) kinds_of_name.insert(without_digits(file_name(file)));
  }
  // A folder whose shards are all damaged is known by their names, or by having been named itself.
  const bool has_any = top.holds(*format_);
  const auto is_like_others = [&](const DataFile& file) {
    return !has_any || kinds_of_name.contains(without_digits(file_name(file)));
  };
  std::vector<DataFile> files;
  for (std::size_t i = 0; i < folders.size(); ++i) {
    if (own[i].empty() && (has_any || i == 0)) own[i] = folders[i]->take_unknown(is_like_others);
    if (own[i].empty()) {
      if (!format_->nests()) folders[i]->check_links();
      continue;
    }
    labels_.by_folder[folder_of(own[i][0])] = nearest_labels_file(folders[i], beside);
    std::ranges::move(own[i], std::back_inserter(files));
  }
  pass_over_copies(files);
  return files;
}

// A held-out split takes the labels of the training split, even if that is not read.
void RecordFiles::follow_training(Folder* train) {
  while (train != nullptr && labels_.first.empty()) {
    labels_.first = train->labels_file();
    const std::vector<Folder*> below = train->folders();
    train = below.size() == 1 ? below[0] : nullptr;
  }
}

void RecordFiles::add_splits(std::span<const SplitFolder> folders, const std::string& place) {
  std::vector<DataLayout::Split> splits;
  for (const SplitFolder& one : folders) splits.push_back(one.split);
  search_->choose(splits, place, /*can_merge=*/true);
  for (std::size_t i = 0; i < splits.size(); ++i) {
    Folder& folder = *folders[i].folder;
    if (splits[i].role == SplitRole::train && !splits[i].is_read) follow_training(&folder);
    if (!splits[i].is_read) {
      if (folders[i].without.empty()) folder.mark(Folder::Use::other_split);
      continue;
    }
    std::vector<DataFile> files = take(folder, folders[i].without, nullptr);
    if (!search_->is_plain()) check_series(files, std::nullopt, splits[i].name);
    splits[i].files = files.size();
    if (splits[i].role == SplitRole::test) {
      for (const DataFile& file : files) test_paths_.insert(file.path);
    }
    std::ranges::move(files, std::back_inserter(found_));
  }
  search_->add(splits);
}

// As with EMNIST, or with two of Slim's data sets in one folder. The names of .npy files begin with
// what they hold, as x_train does.
void RecordFiles::check_one_data_set(std::span<const DataFile> files,
                                     std::span<const FileSplit> names) const {
  if (search_->is_plain() || format_->name == "npy" || format_->name == "arrays") return;
  std::map<std::string, std::set<SplitRole>> roles;
  std::map<std::string, std::string> folders;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (names[i].role == SplitRole::none || without_digits(names[i].prefix) != names[i].prefix)
      continue;
    roles[names[i].prefix].insert(names[i].role);
    folders.try_emplace(names[i].prefix, folder_of(files[i]));
  }
  std::erase_if(roles, [](const auto& prefix) { return prefix.second.size() < 2; });
  if (roles.size() < 2 || files[0].remote) return;
  std::vector<Reading> readings;
  Reading all{"all of them together"};
  for (const auto& [prefix, found] : roles) {
    // With no prefix, the letters are those that splits' names begin with.
    const std::string pattern = escape_pattern(folders[prefix] + prefix) + "[tTvVdDeEhH]*";
    readings.push_back({"the files " + prefix + "*", "", {pattern}});
    all.patterns.push_back(pattern);
  }
  readings.push_back(std::move(all));
  search_->refuse(fmt::format("the names of the files in {} show several data sets, each with "
                              "splits of its own.",
                              folders.begin()->second.empty() ? "." : folders.begin()->second),
                  std::move(readings));
}

std::vector<DataFile> RecordFiles::choose_by_name(std::vector<DataFile> files,
                                                  const std::string& place,
                                                  std::optional<EnclosingSplit> whole,
                                                  Globs globs) {
  const std::string wanted = search_->named_split();
  const bool has_names = !format_->nests() && (!search_->is_plain() || !wanted.empty());
  std::vector<FileSplit> names =
      has_names ? splits_of_files(files) : std::vector<FileSplit>(files.size());
  check_one_data_set(files, names);
  if (has_names) mark_other_split(files, wanted, names);
  std::vector<DataLayout::Split> splits = splits_by_role(names, place);
  if (!splits.empty() && splits.back().role == SplitRole::other) splits.back().name = wanted;
  const auto unnamed = std::ranges::find(names, SplitRole::none, &FileSplit::role);

  // Converters call any shards train-*, so a folder's name counts for more than one split's.
  const bool is_whole = whole && splits.size() < 2 && (splits.empty() || whole->has_others);
  if (is_whole) {
    splits = {whole->split};
    follow_training(whole->train);
    std::ranges::fill(names, FileSplit{whole->split.role});
  } else if (splits.empty() || (unnamed != names.end() && search_->reads_all_splits())) {
    search_->choose_unsplit(place);
    if (!search_->is_plain()) check_series(files, globs, "");
    return files;
  } else if (unnamed != names.end()) {
    const std::string& odd = files[unnamed - names.begin()].path;
    take_unnamed_for_training(names, place, splits);
    if (wanted.empty()) refuse_unnamed(odd, splits);
  }
  search_->choose(splits, place, /*can_merge=*/true);
  std::vector<DataFile> chosen = files_of_splits(std::move(files), names, splits);
  if (!search_->is_plain())
    check_series(chosen, globs,
                 splits.size() > 1 && !search_->reads_all_splits()
                     ? std::ranges::find(splits, true, &DataLayout::Split::is_read)->name
                     : "");
  search_->add(splits);
  return chosen;
}

void RecordFiles::refuse_unnamed(const std::string& file,
                                 std::span<const DataLayout::Split> splits) const {
  std::vector<Reading> readings;
  for (const DataLayout::Split& split : splits) readings.push_back(reading_of_split(split.name));
  readings.push_back({"all the files together", "--split=all"});
  search_->refuse(
      fmt::format("the name of {} says neither train nor test, as those of other files do.", file),
      std::move(readings));
}

std::vector<DataFile> RecordFiles::files_of_splits(std::vector<DataFile> files,
                                                   std::span<const FileSplit> names,
                                                   std::span<DataLayout::Split> splits) {
  std::vector<DataFile> chosen;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto split = std::ranges::find(splits, names[i].role, &DataLayout::Split::role);
    if (split == splits.end()) {
      pass_over(files[i], search_->layout());
    } else if (split->is_read) {
      ++split->files;
      if (split->role == SplitRole::test) test_paths_.insert(files[i].path);
      chosen.push_back(std::move(files[i]));
    }
  }
  return chosen;
}

bool RecordFiles::add_folder(Folder& root) {
  const FolderSplits found = find_splits(root, *format_, *search_);
  if (!found.splits.empty()) {
    add_splits(found.splits, found.base->path());
    return true;
  }
  std::vector<DataFile> files = take(*found.base, {}, found.whole ? found.whole->base : nullptr);
  if (files.empty()) return false;
  std::ranges::move(choose_by_name(std::move(files), found.base->path(), found.whole, std::nullopt),
                    std::back_inserter(found_));
  return true;
}

void RecordFiles::add_files(std::vector<DataFile> files, std::span<const std::string> globs,
                            bool is_narrowed) {
  if (files.empty()) return;
  const std::string folder = folder_of(files[0]);
  const std::string place = folder.empty() ? "." : folder;
  std::optional<EnclosingSplit> whole;
  if (!files[0].remote && folder == folder_of(files.back())) whole = split_named(place, *search_);
  // Files may lie in any folder, such as ~/dev, so its name counts only beside other splits.
  if (whole && (!whole->has_others ||
                (format_->nests() && without_digits(whole->split.name) != whole->split.name)))
    whole.reset();
  for (const DataFile& file : files) {
    const auto [entry, is_new] = labels_.by_folder.try_emplace(folder_of(file));
    if (!is_new) continue;
    entry->second = file.remote ? search_->remote_labels_for(file) : labels_beside(file.path);
    if (entry->second.empty() && whole) entry->second = whole->base->labels_file();
  }
  if (is_narrowed && !whole && splits_by_role(splits_of_files(files), place).size() < 2) {
    check_series(files, globs, "");
    std::ranges::move(files, std::back_inserter(named_));
    return;
  }
  const std::string name = files.size() == 1 ? files[0].path : place;
  std::ranges::move(choose_by_name(std::move(files), name, whole, globs),
                    std::back_inserter(named_));
}

// The fields are learnt from the first records, and those of a test split often have no labels.
void RecordFiles::put_test_files_last() {
  const auto tests = std::ranges::stable_partition(
      named_, [&](const DataFile& file) { return !test_paths_.contains(file.path); });
  search_->layout().last_test_files = tests.size();
}

// Taken for an ordinary column, it would let the rows that are held out be trained on.
void RecordFiles::check_no_column_of_splits(const DataInfo& data) const {
  if (!data.is_table || !search_->layout().splits.empty() || search_->reads_all_splits()) return;
  for (const Field& column : data.fields) {
    if (column.dtype != DType::string || lower_case(column.name) != "split") continue;
    search_->refuse(fmt::format("the table has the column '{}', so its rows may be of several "
                                "splits. To read one, save each in a file of its own, with train, "
                                "validation or test in the name.",
                                column.name),
                    {{"all the rows together", "--split=all"}});
  }
}

std::shared_ptr<const Catalog> RecordFiles::open() && {
  std::ranges::move(found_, std::back_inserter(named_));
  if (named_.empty()) return nullptr;
  drop_repeats(named_);
  pass_over_copies(named_);
  OpenOptions options = search_->options();
  if (options.use == SplitUse::inspection && !is_arrays()) put_test_files_last();
  options.split.clear();
  std::shared_ptr<const Catalog> data = format_->open(std::move(named_), options);
  check_no_column_of_splits(data->info());
  assign_roles(CatalogAccess::info(*data), options.image_field, options.label_field);
  find_labels_of_field(*data, labels_, *search_);
  return with_class_names(std::move(data), labels_, *search_);
}

}  // namespace stoker::detail
