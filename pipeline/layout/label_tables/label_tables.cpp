#include "stoker/pipeline/layout/label_tables/label_tables.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/layout/label_tables/labelled_rows.h"
#include "stoker/pipeline/layout/split_folders.h"

namespace stoker::detail {
namespace {

// More than these are shards of data, and no labels.
constexpr std::size_t most_label_tables = 16;

std::string with_slash(const std::string& folder) {
  return folder.empty() || folder.ends_with('/') ? folder : folder + "/";
}

// A folder's tables and sub-folders, by their names alone, since it may hold a million images.
struct Glance {
  explicit Glance(const std::string& folder) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder.empty() ? "." : folder, error);
         !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
      const std::string name = entry->path().filename();
      std::error_code unknown;
      if (name.starts_with('.') || is_system_folder(name)) continue;
      if (has_image_name({name})) {
        has_images = true;
      } else if (entry->is_directory(unknown)) {
        folders.push_back(folder + name + "/");
      } else if (has_table_name({name})) {
        tables.push_back({folder + name, entry->file_size(unknown)});
      }
    }
    std::ranges::sort(folders);
    std::ranges::sort(tables, {}, &DataFile::path);
  }

  std::vector<DataFile> tables;
  std::vector<std::string> folders;
  bool has_images = false;
};

bool has_images_near(const std::string& folder, int depth) {
  constexpr std::size_t most_folders = 16;
  const Glance own(folder);
  const auto some =
      std::span(own.folders).first(depth > 0 ? std::min(own.folders.size(), most_folders) : 0);
  return own.has_images || std::ranges::any_of(some, [&](const std::string& below) {
           return has_images_near(below, depth - 1);
         });
}

std::string last_folder_name(const std::string& folder) {
  return std::filesystem::path(folder).parent_path().filename();
}

// Those of the files that name images. If one was `named` and does not, the others do not matter.
std::list<NamingTable> naming_tables(std::span<const DataFile> files, const std::string& named,
                                     const ImageIndex& index, const std::string& base,
                                     const OpenOptions& options) {
  std::list<NamingTable> tables;
  for (const DataFile& file : files) {
    const std::size_t before = tables.size();
    try {
      add_if_naming(file, index, base, options, tables);
    } catch (const DataError&) {
      if (named.empty() || file.path == named) throw;
    }
    if (file.path == named && tables.size() == before) return {};
  }
  return tables;
}

// Of several tables for one split, those with labels count. Two of those cannot both be meant.
void keep_one_table_each(std::vector<LabelledImage>& all, const std::string& named,
                         const Search& search) {
  std::map<SplitRole, const NamingTable*> chosen;
  const auto rank = [&](const NamingTable& one) {
    return std::pair(one.table.file().path == named, one.columns.has_labels());
  };
  for (const LabelledImage& one : all) {
    const NamingTable*& best = chosen.try_emplace(one.role, one.table).first->second;
    if (rank(*one.table) > rank(*best)) best = one.table;
  }
  std::erase_if(
      all, [&](const LabelledImage& one) { return rank(*one.table) < rank(*chosen[one.role]); });
  std::map<std::size_t, const NamingTable*> owners;
  for (const LabelledImage& one : all) {
    if (!one.image || !named.empty()) continue;
    const NamingTable* first = owners.try_emplace(*one.image, one.table).first->second;
    if (first == one.table) continue;
    std::vector<Reading> readings;
    for (const NamingTable* table : {first, one.table})
      readings.push_back(
          {table->table.file().path, "", {escape_pattern(table->table.file().path)}});
    search.refuse("two tables name the same images.", std::move(readings));
  }
}

// A split whose table has no labels, or which has none, is there too, so that it can be refused.
std::vector<DataLayout::Split> splits_of(std::span<const LabelledImage> rows,
                                         std::span<const DataFile> images,
                                         const std::string& base) {
  const bool has_any_labels = std::ranges::any_of(
      rows, [](const LabelledImage& one) { return one.table->columns.has_labels(); });
  std::map<SplitRole, DataLayout::Split> splits;
  const auto split_for = [&](SplitRole role, const DataFile& image) -> DataLayout::Split& {
    return splits
        .try_emplace(role, DataLayout::Split{to_string(role), role, folder_of(image), false})
        .first->second;
  };
  std::set<std::size_t> named;
  for (const LabelledImage& one : rows) {
    if (one.image) named.insert(*one.image);
    split_for(one.role, one.image ? images[*one.image] : one.table->table.file()).has_labels |=
        !one.labels.empty() || !has_any_labels;
  }
  for (std::size_t i = 0; i < images.size(); ++i) {
    const SplitRole role =
        named.contains(i) ? SplitRole::none : role_of_folders(images[i].path, base);
    if (is_held_out(role)) split_for(role, images[i]);
  }
  std::vector<DataLayout::Split> all;
  all.reserve(splits.size());
  for (auto& [role, split] : splits) all.push_back(std::move(split));
  return all;
}

// Where there are any splits, the rows that name none are for training.
void give_rest_to_training(std::span<LabelledImage> all, std::span<const DataFile> images,
                           const std::string& base) {
  const auto has_split = [](const LabelledImage& one) { return one.role != SplitRole::none; };
  const auto is_held_out_image = [&](const DataFile& image) {
    return is_held_out(role_of_folders(image.path, base));
  };
  if (std::ranges::any_of(all, has_split) || std::ranges::any_of(images, is_held_out_image)) {
    for (LabelledImage& one : all) one.role = has_split(one) ? one.role : SplitRole::train;
  }
}

void check_label_field(std::span<const LabelledImage> rows, const std::string& name) {
  const auto has_labels = [](const LabelledImage& one) { return one.table->columns.has_labels(); };
  if (!name.empty() && std::ranges::none_of(rows, has_labels))
    index_of(rows[0].table->table.columns(), name);
}

std::set<std::string_view> files_in_use(std::span<const LabelledImage> all,
                                        std::span<const DataFile> images, bool needs_labels) {
  std::set<std::string_view> used;
  for (const LabelledImage& one : all) {
    used.insert(one.table->table.file().path);
    if (one.image && (!one.labels.empty() || !needs_labels)) used.insert(images[*one.image].path);
  }
  return used;
}

// Leaves the rows of the splits that the options ask for.
void choose_rows(std::vector<LabelledImage>& rows, std::vector<DataLayout::Split> splits,
                 const std::string& place, Search& search) {
  if (splits.size() == 1 && splits[0].role == SplitRole::none) {
    search.choose_unsplit(place);
    return;
  }
  search.choose(splits, place, /*can_merge=*/true);
  for (DataLayout::Split& split : splits) {
    split.is_read &= split.has_labels;
    if (split.is_read) split.files = std::ranges::count(rows, split.role, &LabelledImage::role);
  }
  std::erase_if(rows, [&](const LabelledImage& one) {
    return !std::ranges::find(splits, one.role, &DataLayout::Split::role)->is_read;
  });
  search.add(splits);
}

// The share of the pairs whose second is the one that most pairs with their first have.
template <class First, class Second>
double agreement(const std::map<First, std::map<Second, double>>& counts) {
  double usual = 0;
  double all = 0;
  for (const auto& [first, seconds] : counts) {
    usual +=
        std::ranges::max_element(seconds, {}, &std::pair<const Second, double>::second)->second;
    for (const auto& [second, count] : seconds) all += count;
  }
  return all > 0 ? usual / all : 1;
}

}  // namespace

LabelTables::LabelTables(std::span<const std::string> patterns, const Matches& matches,
                         const OpenOptions& options)
    : options_(&options) {
  const bool may_be_images = options.format.empty() || options.format == image_format().name;
  if (patterns.size() != 1 || !may_be_images || options.labels_file == "none") return;
  pattern_ = patterns[0];
  if (!matches.files.empty() && matches.files[0].remote) {
    if (std::ranges::none_of(matches.files, has_image_name)) return;
    remote_files_ = matches.files;
    std::ranges::copy_if(matches.files, std::back_inserter(tables_), has_table_name);
    base_ = pattern_.substr(0, pattern_.find_first_of("*?[{"));
  } else if (matches.files.size() == 1 && matches.folders.empty() &&
             has_table_name(matches.files[0])) {
    named_table_ = matches.files[0].path;
    look_in(folder_of(matches.files[0]));
    if (std::ranges::count(tables_, named_table_, &DataFile::path) == 0) tables_ = matches.files;
  } else if (matches.folders.size() == 1 && matches.files.empty()) {
    look_in(named_folder_ = with_slash(matches.folders[0]));
  }
  if (tables_.size() > most_label_tables) tables_.resize(0);
  if (!tables_.empty() && remote_files_.empty() && !has_images_near(base_, 3)) tables_.resize(0);
}

// The tables lie above all the splits, or in each one's folder, or in a folder of their own.
void LabelTables::look_in(std::string folder) {
  constexpr std::size_t few_folders = 8;
  const std::string name = last_folder_name(folder);
  const bool is_of_tables =
      has_word(name, "annotations") || has_word(name, "labels") || has_word(name, "metadata");
  const bool is_within = split_of_folder(name).is_plain() || (is_named() && is_of_tables);
  if (is_within) folder.resize(folder.size() - name.size() - 1);
  Glance top(folder);
  while (top.tables.empty() && top.folders.size() == 1 && !top.has_images &&
         !split_of_folder(last_folder_name(top.folders[0])).is_plain()) {
    top = Glance(folder = std::string(top.folders[0]));
  }
  base_ = folder;
  tables_ = std::move(top.tables);
  for (const std::string& below : top.folders) {
    check_not_stopped(options_->stop);
    if (top.folders.size() <= few_folders || split_of_folder(last_folder_name(below)).is_plain())
      std::ranges::move(Glance(below).tables, std::back_inserter(tables_));
  }
  if (!is_within) named_folder_.clear();
}

std::vector<DataFile> LabelTables::all_files() const {
  std::vector<DataFile> files(remote_files_.begin(), remote_files_.end());
  if (!files.empty()) return files;
  walk_folders(base_.empty() ? "." : base_, [&](std::vector<DataFile> some) {
    check_not_stopped(options_->stop);
    for (DataFile& file : some) {
      if (base_.empty()) file.path.erase(0, 2);
      if (!is_system_folder(last_folder_name(folder_of(file)))) files.push_back(std::move(file));
    }
    return true;
  });
  return files;
}

std::shared_ptr<const Catalog> LabelTables::open(std::vector<std::string> known) const {
  std::vector<DataFile> images = all_files();
  const auto rest = std::ranges::stable_partition(images, has_image_name);
  const std::vector<DataFile> others(rest.begin(), rest.end());
  images.erase(rest.begin(), rest.end());
  const ImageIndex index(images, base_);
  const std::list<NamingTable> tables =
      naming_tables(tables_, named_table_, index, base_, *options_);
  if (tables.empty()) return nullptr;

  Search search(*options_);
  search.begin(pattern_);
  std::vector<LabelledImage> all = labelled_images(tables, index, images, base_, *options_);
  keep_one_table_each(all, named_table_, search);
  give_rest_to_training(all, images, base_);
  std::vector<LabelledImage> chosen = all;
  std::erase_if(chosen, [&](const LabelledImage& one) {
    if (is_named()) return one.table->table.file().path != named_table_;
    return !(one.image ? images[*one.image] : one.table->table.file())
                .path.starts_with(named_folder_);
  });
  if (chosen.empty()) return nullptr;
  check_label_field(chosen, options_->label_field);
  const bool is_whole = !is_named() && named_folder_.empty();
  std::vector<DataLayout::Split> splits = splits_of(chosen, images, base_);
  std::erase_if(splits, [&](const DataLayout::Split& split) {
    return !is_whole && std::ranges::count(chosen, split.role, &LabelledImage::role) == 0;
  });
  choose_rows(chosen, std::move(splits), is_named() ? named_table_ : pattern_, search);

  if (!is_named()) {
    const std::set<std::string_view> used =
        files_in_use(all, images, chosen[0].table->columns.has_labels());
    const auto count = [&](const DataFile& file) {
      if (file.path.starts_with(named_folder_) && !used.contains(file.path))
        pass_over(file, search.layout());
    };
    std::ranges::for_each(images, count);
    std::ranges::for_each(others, count);
  }
  const std::string names = options_->labels_file.empty() && remote_files_.empty()
                                ? labels_beside(base_ + "table")
                                : options_->labels_file;
  if (!names.empty() && known.empty()) known = read_labels(names).names;
  std::shared_ptr<const Catalog> data =
      open_labelled(chosen, all, images, std::move(known), options_->limits);
  search.layout().labels_files.push_back(chosen[0].table->table.file().path);
  CatalogAccess::layout(*data) = search.finish();
  return data;
}

void LabelTables::check_agree_with(const Catalog& images) const {
  constexpr double enough = 0.9;
  const ImageIndex index(images.files(), base_);
  std::list<NamingTable> tables;
  for (const DataFile& file : tables_) {
    try {
      add_if_naming(file, index, base_, *options_, tables);
    } catch (const Cancelled&) {
      throw;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the folders need no table.
    }
  }
  for (const NamingTable& one : tables) {
    std::map<std::int64_t, std::map<std::vector<std::string>, double>> by_folder;
    std::map<std::vector<std::string>, std::map<std::int64_t, double>> by_label;
    const bool may_differ = one.columns.is_plain() || !one.columns.marked_classes().empty();
    const bool is_of_these = one.role == SplitRole::none || images.layout().splits.empty() ||
                             std::ranges::any_of(images.layout().splits, [&](const auto& split) {
                               return split.is_read && split.role == one.role;
                             });
    for (std::size_t row = 0; may_differ && is_of_these && row < one.table.size(); ++row) {
      const std::vector<std::size_t> found =
          index.find(one.table.text(row, one.names), one.table.file(), one.role);
      if (found.size() != 1) continue;
      const std::int64_t folder = labels_of_images(images)[found[0]];
      ++by_folder[folder][one.columns.labels(row)];
      ++by_label[one.columns.labels(row)][folder];
    }
    if (std::min(agreement(by_folder), agreement(by_label)) >= enough) continue;
    const std::string& path = one.table.file().path;
    throw AmbiguousData(
        fmt::format("{} gives the images other classes than their folders do.", path), pattern_,
        {{"the table's labels", "", {escape_pattern(path)}},
         {"each folder as a class", "--labels_file=none"}});
  }
}

}  // namespace stoker::detail
