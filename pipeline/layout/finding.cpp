#include "stoker/pipeline/layout/finding.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/pipeline/layout/annotated/annotated.h"
#include "stoker/pipeline/layout/class_folders.h"
#include "stoker/pipeline/layout/detection.h"
#include "stoker/pipeline/layout/hugging_face.h"
#include "stoker/pipeline/layout/label_tables/label_tables.h"
#include "stoker/pipeline/layout/record_files.h"

namespace stoker::detail {
namespace {

// The folder that all of a pattern's matches lie in, with its slash.
std::string common_folder(const Matched& matched) {
  std::optional<std::string_view> common;
  const auto add = [&](std::string_view path) {
    if (path.ends_with('/')) path.remove_suffix(1);
    common =
        common ? std::string_view(path.begin(), std::ranges::mismatch(path, *common).in1) : path;
  };
  for (const DataFile& file : matched.files) add(file.path);
  for (const Folder* folder : matched.folders) add(folder->path());
  return common ? std::string(common->substr(0, common->rfind('/') + 1)) : "";
}

// Where a pattern such as 'data/*/*.tar' reaches into several splits' folders, it keeps what lies
// in the chosen ones. Each of those is then found again as a split that was named.
void keep_chosen_folders(Matched& matched, const Format& format, Search& search) {
  if (search.is_plain() || search.reads_all_splits()) return;
  const std::string base = common_folder(matched);
  const auto top_of = [&](const std::string& path) {
    return path.substr(base.size(), path.find('/', base.size()) - base.size());
  };
  const auto top_of_file = [&](const DataFile& file) {
    return file.path.find('/', base.size()) == std::string::npos ? "" : top_of(file.path);
  };
  std::map<std::string, bool> keeps;
  for (const DataFile& file : matched.files) keeps[top_of_file(file)];
  for (const Folder* folder : matched.folders) keeps[top_of(folder->path())];
  std::vector<std::string> names;
  names.reserve(keeps.size());
  for (const auto& [name, kept] : keeps)
    names.push_back(format.nests() && without_digits(name) != name ? "" : name);
  const std::vector<SplitRole> roles = roles_among(names, [](std::size_t) { return false; });
  std::vector<DataLayout::Split> splits;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (roles[i] != SplitRole::none) splits.push_back({names[i], roles[i], base + names[i]});
  }
  const auto differs = [&](const DataLayout::Split& split) { return split.role != splits[0].role; };
  if (std::ranges::none_of(splits, differs)) return;

  search.choose(splits, base.empty() ? "." : base, /*can_merge=*/&format != &image_format());
  search.add(splits);
  matched.is_narrowed = true;
  keeps.clear();
  for (const DataLayout::Split& split : splits) keeps[split.name] = split.is_read;
  std::erase_if(matched.files, [&](const DataFile& file) {
    const auto split = keeps.find(top_of_file(file));
    if (split == keeps.end()) pass_over(file, search.layout());
    return split == keeps.end() || !split->second;
  });
  std::erase_if(matched.folders, [&](Folder* folder) {
    const auto split = keeps.find(top_of(folder->path()));
    if (split != keeps.end() && !split->second) folder->mark(Folder::Use::other_split);
    return split == keeps.end() || !split->second;
  });
}

[[noreturn]] void throw_no_data(const std::string& folder, const Format& format,
                                const OpenOptions& options) {
  throw DataError({.file = folder},
                  fmt::format("the data set is empty: the folder has no {} at any depth.",
                              options.format.empty() ? "files in a format that Stoker reads"
                                                     : format.description));
}

// What 'photos/*' matches beside the class folders is in none of them.
void drop_loose_files(Matched& matched, Search& search) {
  const auto has_images = [](Folder* folder) { return folder->holds(image_format()); };
  if (search.is_plain() || std::ranges::none_of(matched.folders, has_images)) return;
  const std::string base = common_folder(matched);
  std::erase_if(matched.files, [&](const DataFile& file) {
    if (folder_of(file) != base) return false;
    if (!has_image_name(file)) check_link(file);
    pass_over(file, search.layout());
    return true;
  });
}

std::shared_ptr<const Catalog> open_class_folders(std::span<Matched> all, Search& search) {
  ClassFolders classes(search);
  const auto beside = [&](const Matched& matched) -> Folder* {
    const bool is_remote = !matched.files.empty() && matched.files[0].remote;
    if (matched.is_single || search.is_plain() || is_remote) return nullptr;
    const std::string folder = common_folder(matched);
    return &search.around(folder.empty() ? "." : folder);
  };
  std::vector<Folder*> besides;
  for (Matched& matched : all) {
    search.begin(matched.pattern);
    drop_loose_files(matched, search);
    besides.push_back(beside(matched));
    for (Folder* folder : matched.folders) {
      const bool has_images = folder->holds(image_format());
      if (!has_images && matched.is_single)
        throw_no_data(folder->path(), image_format(), search.options());
      if (has_images || folder->is_empty()) classes.add_folder(*folder, besides.back());
    }
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    search.begin(all[i].pattern);
    classes.add_files(std::move(all[i].files), besides[i]);
  }
  return std::move(classes).open();
}

std::shared_ptr<const Catalog> open_record_files(std::span<Matched> all, const Format& format,
                                                 Search& search) {
  RecordFiles records(format, search);
  for (Matched& matched : all.subspan(records.is_arrays() ? 1 : all.size()))
    std::ranges::move(std::exchange(matched.files, {}), std::back_inserter(all[0].files));
  for (Matched& matched : all) {
    search.begin(matched.pattern);
    records.add_files(std::move(matched.files), matched.globs, matched.is_narrowed);
    for (Folder* folder : matched.folders) {
      const bool has_data = folder->holds(format);
      if (!has_data && !matched.is_single && !format.nests()) continue;
      // Where files nest, an empty folder is no mistake: their writer makes it before its first.
      if (!records.add_folder(*folder) && !format.nests())
        throw_no_data(folder->path(), format, search.options());
    }
  }
  std::shared_ptr<const Catalog> data = std::move(records).open();
  if (!data) throw_no_data(without_secrets(all[0].pattern), format, search.options());
  return data;
}

std::shared_ptr<const Catalog> open_by_format(std::span<const std::string> patterns,
                                              Matches matches, const OpenOptions& options) {
  Search search(options);
  std::vector<Matched> all = sort_matches(patterns, std::move(matches), search);
  const Format& format = detect_format(all, search);
  for (Matched& matched : all) {
    search.begin(matched.pattern);
    keep_chosen_folders(matched, format, search);
  }
  if (&format == &image_format() && !options.is_part &&
      !(options.image_field + options.label_field).empty()) {
    throw ConfigError(
        "image_field and label_field choose among a record's fields, and these are image files. "
        "Leave them out.");
  }
  std::shared_ptr<const Catalog> data = &format == &image_format()
                                            ? open_class_folders(all, search)
                                            : open_record_files(all, format, search);
  CatalogAccess::layout(*data) = search.finish();
  return data;
}

// The names of the training split's class folders, if there are such.
std::vector<std::string> classes_of_folders(std::span<const std::string> patterns,
                                            const Matches& matches, OpenOptions options) {
  options.split = "train";
  try {
    const std::shared_ptr<const Catalog> data = open_by_format(patterns, matches, options);
    if (is_image_folder(*data) && data->info().classes > 1) return data->info().class_names;
  } catch (const ConfigError&) {  // NOLINT(bugprone-empty-catch): there are none.
  }
  return {};
}

// Class folders come before a table, so the table is tried where they give no classes.
std::shared_ptr<const Catalog> open_with_tables(std::span<const std::string> patterns,
                                                const Matches& matches, const OpenOptions& options,
                                                const LabelTables& tables) {
  if (tables.is_named()) {
    if (auto data = tables.open({})) return data;
    return open_by_format(patterns, matches, options);
  }
  std::shared_ptr<const Catalog> data;
  try {
    data = open_by_format(patterns, matches, options);
  } catch (const ConfigError&) {
    data = tables.open(classes_of_folders(patterns, matches, options));
    if (!data) throw;
    return data;
  }
  if (!is_image_folder(*data)) return data;
  if (data->info().classes > 1) {
    tables.check_agree_with(*data);
    return data;
  }
  if (auto labelled = tables.open({})) return labelled;
  return data;
}

std::shared_ptr<const Catalog> open_as_it_lies(std::span<const std::string> patterns,
                                               Matches matches, const OpenOptions& options) {
  const LabelTables tables(patterns, matches, options);
  return tables.empty() ? open_by_format(patterns, std::move(matches), options)
                        : open_with_tables(patterns, matches, options, tables);
}

}  // namespace

std::shared_ptr<const Catalog> open_matches(std::span<const std::string> patterns, Matches matches,
                                            const OpenOptions& options) {
  if (auto annotated = open_annotated(patterns, matches, options)) return annotated;
  if (options.plain_layout) return open_by_format(patterns, std::move(matches), options);
  for (std::string& folder : matches.folders) folder = snapshot_in(folder);
  std::optional<DeclaredSplit> declared;
  if (patterns.size() == 1 && matches.folders.size() == 1 && matches.files.empty())
    declared = declared_split(patterns[0], matches.folders[0], options);
  if (!declared) return open_as_it_lies(patterns, std::move(matches), options);
  OpenOptions all = options;
  all.split = "all";
  std::shared_ptr<const Catalog> data = open_by_format(patterns, std::move(declared->matches), all);
  declared->layout.labels_files = data->layout().labels_files;
  declared->layout.last_test_files = data->layout().last_test_files;
  CatalogAccess::layout(*data) = std::move(declared->layout);
  return data;
}

std::shared_ptr<const Catalog> open_unlabelled_images(Matches matches) {
  const OpenOptions options;
  Search search(options);
  for (const std::string& folder : matches.folders)
    std::ranges::move(take_all_images(search.named(folder)), std::back_inserter(matches.files));
  std::map<std::int64_t, std::vector<DataFile>> images;
  images[0] = std::move(matches.files);
  std::shared_ptr<const Catalog> data = open_images(std::move(images), {""}, Limits());
  CatalogAccess::layout(*data) = search.finish();
  return data;
}

}  // namespace stoker::detail
