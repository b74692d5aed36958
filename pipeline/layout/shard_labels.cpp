#include "stoker/pipeline/layout/shard_labels.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/class_names.h"
#include "stoker/pipeline/layout/relabelling.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {
namespace {

// The lists of names that the files of one data set go by.
struct NameLists {
  std::vector<std::string> paths;
  std::vector<LabelList> lists;
  /// For each data file. Empty names stand for no labels.txt.
  std::vector<std::uint32_t> list_of_file;

  std::uint32_t add(const std::string& path, const Search& search) {
    const auto known = std::ranges::find(paths, path);
    if (known != paths.end()) return known - paths.begin();
    paths.push_back(path);
    lists.push_back(path.empty() ? LabelList() : labels_in(search.labels_text(path), path));
    return paths.size() - 1;
  }
};

NameLists read_lists(const Catalog& data, const LabelsFiles& files, const Search& search) {
  const OpenOptions& options = search.options();
  NameLists all;
  const auto path_for = [&](const DataFile& file) {
    const auto found = files.by_folder.find(folder_of(file));
    return found == files.by_folder.end() ? "" : found->second;
  };
  if (!options.labels_file.empty() || options.plain_layout) {
    all.add(options.labels_file.empty() ? path_for(data.files()[0]) : options.labels_file, search);
    all.list_of_file.resize(data.files().size());
    return all;
  }
  if (!files.first.empty()) all.add(files.first, search);
  for (const DataFile& file : data.files())
    all.list_of_file.push_back(all.add(path_for(file), search));
  return all;
}

bool names_no_class(const std::string& name) {
  constexpr std::array words{"background", "bg",   "dummy", "unused",    "none",
                             "void",       "null", "n/a",   "unlabeled", "unlabelled"};
  return name == "???" || name == "0" ||
         std::ranges::any_of(words, [&](const char* word) { return has_word(name, word); });
}

// It ends at the first label that it finds beyond its list.
bool has_label_beyond_list(const std::shared_ptr<const Catalog>& data, const NameLists& all,
                           const std::stop_token& stop) {
  Records records = data->read({});
  const auto is_beyond = [&](Record record, Context& context) {
    const std::size_t names = all.lists[all.list_of_file[context.identity().file]].names.size();
    if (record.unfetched > 0) records.fetch(record, context.identity(), context.stop_token());
    return names > 0 && std::cmp_greater_equal(stored_label(record, data->info()), names);
  };
  auto found = std::move(records.flow)
                   .filter(is_beyond)
                   .start({.on_error = OnError::skip, .max_errors = UINT64_MAX});
  while (true) {
    check_not_stopped(stop);
    const auto next = found.next_for(std::chrono::milliseconds(50));
    if (next.value || next.ended) return next.value.has_value();
  }
}

// Names without numbers may be those of all the stored labels, or of what the offset leaves of
// them.
void settle_first_label(const std::shared_ptr<const Catalog>& data, NameLists& all,
                        Search& search) {
  const std::int64_t offset = search.options().labels_offset;
  const auto is_open = [](const LabelList& list) {
    return !list.is_numbered && !list.names.empty() && !names_no_class(list.names[0]);
  };
  const auto open = std::ranges::find_if(all.lists, is_open);
  if (offset <= 0 || offset > most_named_classes || open == all.lists.end()) return;
  if (!has_label_beyond_list(data, all, search.options().stop)) {
    // Training data has all its classes, but another split may lack the last.
    const auto is_training = [](const DataLayout::Split& split) {
      return split.is_read && split.role == SplitRole::train;
    };
    const std::vector<DataLayout::Split>& splits = search.layout().splits;
    if (splits.empty() || std::ranges::any_of(splits, is_training)) return;
    throw ConfigError(fmt::format(
        "with labels_offset={0}, the first name in {1} may be that of the label 0 or {0}, and this "
        "split's labels fit both. Give each line its label, as in '{0}:{2}'.",
        offset, all.paths[open - all.lists.begin()], open->names[0]));
  }
  for (LabelList& list : all.lists) {
    if (is_open(list)) list.names = names_after_offset(list.names, -offset);
  }
}

}  // namespace

void find_labels_of_field(const Catalog& data, LabelsFiles& files, const Search& search) {
  std::string name = data.info().label_field;
  if (name.empty()) return;
  std::ranges::replace(name, '/', '-');
  for (auto& [folder, path] : files.by_folder) {
    std::string own = labels_beside(folder + "shard", name + ".labels.txt");
    if (own.empty()) own = search.remote_labels_for({folder}, name + ".labels.txt");
    if (!own.empty()) path = std::move(own);
  }
}

std::shared_ptr<const Catalog> with_class_names(std::shared_ptr<const Catalog> data,
                                                const LabelsFiles& files, Search& search) {
  const DataInfo& info = data->info();
  const std::string& chosen = search.options().labels_file;
  if (chosen == "none") return data;
  // Where each record names its own fields, `--features` may take labels that have no such role.
  if (!info.has(FieldRole::label) && !info.encoding->is_self_describing()) {
    if (chosen.empty()) return data;
    throw ConfigError(fmt::format("labels_file names classes, and {} has none.", data->name()));
  }
  NameLists all = read_lists(*data, files, search);
  if (info.has(FieldRole::label)) settle_first_label(data, all, search);

  JoinedNames joined;
  Relabelling labels{.map_of_file = std::move(all.list_of_file)};
  bool differ = false;
  for (std::size_t i = 0; i < all.lists.size(); ++i) {
    if (!all.paths[i].empty()) search.layout().labels_files.push_back(all.paths[i]);
    differ |= !is_identity(labels.maps.emplace_back(joined.add(all.lists[i].names)));
  }
  if (joined.names().empty()) return data;
  if (!differ) {
    CatalogAccess::name_classes(*data, joined.names());
    return data;
  }
  if (const auto none = std::ranges::find(all.paths, ""); none != all.paths.end()) {
    const auto file = std::ranges::find(labels.map_of_file, none - all.paths.begin());
    throw ConfigError(fmt::format(
        "the labels.txt files of this data differ, and {} has none, so its labels could mean "
        "either's classes. Put one beside it.",
        data->files()[file - labels.map_of_file.begin()].path));
  }
  labels.names = joined.names();
  CatalogAccess::labels_stamp(*data) = stamp_of(labels);
  return relabelled(data, std::move(labels));
}

}  // namespace stoker::detail
