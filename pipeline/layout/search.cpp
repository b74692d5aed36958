#include "stoker/pipeline/layout/search.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {
namespace {

using FoundSplit = DataLayout::Split;

template <class Wanted>
std::vector<FoundSplit*> splits_where(std::span<FoundSplit> splits, Wanted wanted) {
  std::vector<FoundSplit*> some;
  for (FoundSplit& split : splits) {
    if (wanted(split)) some.push_back(&split);
  }
  return some;
}

// The splits with labels, if any of the roles has one. The roles are in order of preference.
std::vector<FoundSplit*> splits_of_roles(std::span<FoundSplit> splits,
                                         std::initializer_list<SplitRole> roles) {
  for (const bool labelled : {true, false}) {
    for (const SplitRole role : roles) {
      auto some = splits_where(splits, [&](const FoundSplit& split) {
        return split.role == role && split.has_labels == labelled;
      });
      if (!some.empty()) return some;
    }
  }
  return {};
}

std::string split_list(std::span<const FoundSplit> splits) {
  std::vector<std::string> names;
  for (const FoundSplit& split : splits) names.push_back(split.name);
  return fmt::to_string(fmt::join(names, ", "));
}

std::vector<Reading> labelled_readings(std::span<const FoundSplit> splits) {
  std::vector<Reading> readings;
  for (const FoundSplit& split : splits) {
    if (split.has_labels) readings.push_back(reading_of_split(split.name));
  }
  return readings;
}

// A table or annotations in one of the folders, which probably hold the labels.
std::string table_in(std::initializer_list<std::string> folders) {
  constexpr auto endings = std::to_array<std::string_view>({".csv", ".tsv", ".jsonl", ".json"});
  for (const std::string& folder : folders) {
    for (const DataFile& file : list_folder(folder).files) {
      const std::string ending = extension_when_unpacked(file);
      if (std::ranges::count(endings, ending) > 0 || has_word(file_name(file), "annotations"))
        return file.path;
    }
  }
  return "";
}

}  // namespace

Reading reading_of_split(const std::string& name) {
  return {"the split " + name, "--split=" + shell_quoted(name)};
}

std::string Search::named_split() const {
  return options_->split == "auto" || options_->split == "all" ? "" : options_->split;
}

bool Search::reads_all_splits() const {
  if (options_->split != "auto") return named_split().empty();
  return is_plain() || options_->use == SplitUse::inspection;
}

Folder& Search::named(const std::string& path) {
  return named_.emplace_back(path, *options_);
}

Folder& Search::around(const std::string& path) {
  return around_.try_emplace(path, path, *options_).first->second;
}

std::string Search::remote_labels_for(const DataFile& file, const std::string& name) const {
  for (std::string folder = file.path;
       !remote_labels_.empty() && folder.find('/') != std::string::npos;) {
    folder.resize(folder.rfind('/'));
    if (std::string path = fmt::format("{}/{}", folder, name); remote_labels_.contains(path))
      return path;
  }
  return "";
}

std::string Search::labels_text(const std::string& path) const {
  constexpr std::size_t longest = std::size_t{256} << 20U;
  const auto remote = remote_labels_.find(path);
  if (remote == remote_labels_.end()) return read_text_file(path);
  return as_plain_text(File(remote->second, options_->stop).head(longest), path);
}

std::vector<FoundSplit*> Search::candidates(std::span<FoundSplit> splits) const {
  using enum SplitRole;
  const std::string wanted = named_split();
  if (wanted.empty()) {
    if (splits.size() == 1) return {splits.data()};
    if (options_->use == SplitUse::training) return splits_of_roles(splits, {train});
    return options_->use == SplitUse::validation ? splits_of_roles(splits, {validation, test})
                                                 : splits_of_roles(splits, {test, validation});
  }
  auto some = splits_where(splits, [&](const FoundSplit& split) { return split.name == wanted; });
  const SplitName name = split_of_folder(wanted);
  if (some.empty() && name.is_plain()) some = splits_of_roles(splits, {name.role});
  // Many data sets have just one of the two.
  if (some.empty() && wanted == "test") some = splits_of_roles(splits, {validation});
  return some;
}

void Search::choose(std::span<FoundSplit> splits, const std::string& place, bool can_merge) const {
  if (reads_all_splits()) {
    if (std::ranges::none_of(splits, &FoundSplit::has_labels)) {
      refuse_unlabelled(splits, *std::ranges::min_element(splits, {}, &FoundSplit::role), place);
    }
    for (FoundSplit& split : splits)
      split.is_read = split.has_labels || options_->use == SplitUse::inspection;
    return;
  }
  const std::vector<FoundSplit*> chosen = candidates(splits);
  if (chosen.empty()) {
    std::string wanted = options_->use == SplitUse::training ? "for training" : "to evaluate on";
    if (!named_split().empty()) wanted = "'" + named_split() + "'";
    refuse(fmt::format("{} has no split {}, only {}.", place, wanted, split_list(splits)),
           labelled_readings(splits));
  }
  if (!chosen[0]->has_labels) refuse_unlabelled(splits, *chosen[0], place);
  if (chosen.size() > 1 && !can_merge) {
    std::vector<Reading> readings;
    readings.reserve(chosen.size());
    for (const FoundSplit* split : chosen) readings.push_back(reading_of_split(split->name));
    refuse(fmt::format("{} has more than one {} split.", place, to_string(chosen[0]->role)),
           std::move(readings));
  }
  for (FoundSplit* split : chosen) split->is_read = true;
}

void Search::refuse_unlabelled(std::span<const FoundSplit> splits, const FoundSplit& chosen,
                               const std::string& place) const {
  const std::string table = table_in({chosen.path, place});
  std::vector<Reading> readings = labelled_readings(splits);
  if (readings.empty() && splits.size() > 1 && table.empty())
    readings.push_back({"each folder as a class", plain_flags(), {escape_pattern(place)}});
  readings.push_back(
      {"those images without their labels", plain_flags(), {escape_pattern(chosen.path)}});
  refuse(fmt::format("the split {} has no labels: the images in {} lie in no class folders. {}Move "
                     "each image into a folder that is named for its class.",
                     chosen.name, chosen.path,
                     table.empty() ? "" : table + " is no table of their names and labels. "),
         std::move(readings));
}

void Search::choose_unsplit(const std::string& place) {
  reads_unsplit_data_ = true;
  const std::string wanted = named_split();
  const SplitName name = split_of_folder(wanted);
  if (wanted.empty() || (name.is_plain() && name.role == SplitRole::train)) return;
  throw HasNoSplits(fmt::format(
      "{} has no split '{}': no name in it shows any split. --split=all reads all of it, and "
      "--validation_split=0.2 holds out a part.",
      place, wanted));
}

void Search::add(std::span<const FoundSplit> splits) {
  for (const FoundSplit& split : splits) {
    const auto same = std::ranges::find_if(layout_.splits, [&](const FoundSplit& known) {
      return known.name == split.name && known.path == split.path;
    });
    if (same == layout_.splits.end()) {
      layout_.splits.push_back(split);
    } else {
      same->files += split.files;
      same->is_read |= split.is_read;
    }
  }
}

void Search::refuse(std::string problem, std::vector<Reading> readings) const {
  throw AmbiguousData(std::move(problem), pattern_, std::move(readings));
}

std::string Search::plain_flags() const {
  return named_split().empty() ? "--layout=plain" : "--layout=plain --split=auto";
}

DataLayout Search::finish() {
  for (Folder& folder : named_) folder.count_passed_over(layout_);
  layout_.is_held_out = !reads_unsplit_data_ && !layout_.splits.empty() &&
                        std::ranges::all_of(layout_.splits, [](const FoundSplit& split) {
                          return !split.is_read || is_held_out(split.role);
                        });
  return std::move(layout_);
}

}  // namespace stoker::detail
