#include "stoker/pipeline/layout/detection.h"

#include <algorithm>
#include <array>
#include <exception>
#include <filesystem>
#include <iterator>
#include <map>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/lines.h"
#include "stoker/pipeline/formats/side_files.h"

namespace stoker::detail {
namespace {

// Fewer images than this, in one folder beside shards, are figures or previews.
constexpr std::size_t fewest_rival_images = 10;

bool is_text_data(const DataFile& file) {
  return suits_lines(file, "") && !is_clutter(file_name(file));
}

// Unless the pattern itself names that folder.
bool lies_in_system_folder(const std::string& path, const std::string& pattern) {
  return std::ranges::any_of(std::filesystem::path(path), [&](const std::filesystem::path& part) {
    return is_system_folder(part.native()) && pattern.find(part.native()) == std::string::npos;
  });
}

void sort_files(std::span<DataFile> files, bool among_images, Matched& matched, Search& search,
                std::vector<DataFile>& side_files) {
  const bool all_is_text = search.options().format == text_format().name;
  std::string folder = "/";
  bool is_system = false;
  for (DataFile& file : files) {
    if (!file.remote && !search.is_plain() && folder_of(file) != folder)
      is_system = lies_in_system_folder(folder = folder_of(file), matched.pattern);
    const bool is_side = all_is_text ? is_clutter(file_name(file)) : is_side_file(file);
    // A remote file that was not found by searching is one that the user has named.
    const bool is_named = file.remote && matched.globs.empty();
    if (file.remote && !is_named && file_name(file).ends_with("labels.txt"))
      search.note_remote_labels(file);
    if (is_system && !file.remote) {
      ++search.layout().passed_over_files;
    } else if (!is_side || is_named ||
               (!among_images && !all_is_text && has_data_signature(file, search.options()))) {
      matched.files.push_back(std::move(file));
    } else {
      (is_text_data(file) ? matched.texts : side_files).push_back(std::move(file));
    }
  }
}

// Files that were named together, or a folder.
struct Candidate {
  std::string name;
  const Format* format = nullptr;
  std::exception_ptr problem;
};

// The first file that is recognised decides. Another may just be damaged, and its reader says so.
Candidate candidate_of(std::span<const DataFile> files, const OpenOptions& options) {
  constexpr std::size_t most_tried = 64;
  Candidate candidate{files[0].path};
  for (const DataFile& file : files.first(std::min(files.size(), most_tried))) {
    try {
      candidate.format = format_of(file, options);
      if (candidate.format != nullptr) break;
    } catch (const DataError&) {
      if (!candidate.problem) candidate.problem = std::current_exception();
    }
  }
  return candidate;
}

// One for each run of files in the same folder, with text apart from the rest.
void add_candidates(std::span<const DataFile> files, const OpenOptions& options,
                    std::vector<Candidate>& candidates) {
  const auto kind = [](const DataFile& file) {
    return std::pair(folder_of(file), suits_lines(file, ""));
  };
  for (auto begin = files.begin(); begin != files.end();) {
    const auto first = kind(*begin);
    const auto end =
        std::find_if(begin, files.end(), [&](const DataFile& file) { return kind(file) != first; });
    candidates.push_back(candidate_of({begin, end}, options));
    begin = end;
  }
}

const Format* plain_format_in(Folder& folder) {
  const std::vector<const Format*> own = folder.record_formats();
  if (!own.empty()) return own.front();
  const Format* first = folder.kind();
  if (first != nullptr && first->nests()) return first;
  if (folder.holds(image_format())) return &image_format();
  if (folder.has_own(text_format()) && !folder.problem()) return &text_format();
  return first == &text_format() ? nullptr : first;
}

// Notes and lists of classes are text too, so it takes more than that to rival other data.
bool has_corpus(Folder& folder) {
  constexpr std::uint64_t largest_note = std::uint64_t{1} << 20U;
  return std::ranges::any_of(folder.files(), [](const DataFile& file) {
    const std::string ending = extension_when_unpacked(file);
    const bool may_describe = ending == ".csv" || ending == ".json";
    return is_text_data(file) && !may_describe && (file.size > largest_note || ending == ".jsonl");
  });
}

// The formats of a folder's own files and of its sub-folders, with the first place of each.
std::vector<Candidate> formats_in(Folder& folder, std::vector<Folder*>& with_data) {
  std::vector<Candidate> found;
  const auto add = [&](const Format* format, const Folder& place) {
    if (std::ranges::count(found, format, &Candidate::format) == 0)
      found.push_back({place.path(), format});
  };
  for (const Format* format : folder.record_formats()) add(format, folder);
  const bool has_own_records = !found.empty();
  if (folder.has_own(image_format())) add(&image_format(), folder);
  std::size_t image_folders = 0;
  for (Folder* below : folder.folders()) {
    const Format* kind = below->kind();
    if (kind == nullptr || kind == &text_format()) continue;
    with_data.push_back(below);
    add(kind, *below);
    image_folders += kind == &image_format() ? 1 : 0;
  }
  if (found.size() > 1 && image_folders < 2 &&
      folder.count_images(fewest_rival_images) < fewest_rival_images) {
    std::erase_if(found, [](const Candidate& one) { return one.format == &image_format(); });
  }
  if (found.size() == 1 && found[0].format != &image_format() && !found[0].format->nests() &&
      !has_own_records && has_corpus(folder)) {
    add(&text_format(), folder);
  }
  return found;
}

// Null if it has no data.
const Format* format_in(Folder& folder, const Search& search) {
  if (search.is_plain()) return plain_format_in(folder);
  std::vector<Folder*> with_data;
  const std::vector<Candidate> found = formats_in(folder, with_data);
  if (found.empty()) {
    folder.check_links();
    return folder.problem() ? nullptr : folder.kind();
  }
  if (found.size() == 1) {
    const bool is_wrapper = with_data.size() == 1 && found[0].name == with_data[0]->path();
    return is_wrapper ? format_in(*with_data[0], search) : found[0].format;
  }
  std::vector<Reading> readings;
  std::vector<std::string> places;
  for (const Candidate& one : found) {
    readings.push_back({fmt::format("the {}", one.format->description),
                        fmt::format("--format={}", one.format->name)});
    places.push_back(fmt::format("{} in {}", one.format->description, one.name));
  }
  search.refuse(fmt::format("{} holds data of several formats: {}.", folder.path(),
                            fmt::join(places, ", and ")),
                std::move(readings));
}

void add_candidates(const Matched& matched, Search& search, std::vector<Candidate>& candidates) {
  const std::size_t before = candidates.size();
  add_candidates(matched.files, search.options(), candidates);
  search.begin(matched.pattern);
  for (Folder* folder : matched.folders) {
    const Format* format = format_in(*folder, search);
    candidates.push_back({folder->path(), format, format == nullptr ? folder->problem() : nullptr});
  }
  if (matched.is_single) return;
  // Among a wildcard's matches, a folder of notes or logs is no second data set.
  const auto is_text = [](const Candidate& one) { return one.format == &text_format(); };
  const auto own = candidates.begin() + static_cast<std::ptrdiff_t>(before);
  const bool has_others = std::any_of(own, candidates.end(), [&](const Candidate& one) {
    return one.format != nullptr && !is_text(one);
  });
  if (has_others) {
    candidates.erase(std::remove_if(own, candidates.end(), is_text), candidates.end());
  } else if (matched.files.empty() && !matched.texts.empty()) {
    candidates.push_back({matched.texts[0].path, &text_format()});
  }
}

const Format* common_format(std::span<const Candidate> candidates) {
  const Candidate* first = nullptr;
  for (const Candidate& one : candidates) {
    if (one.format == nullptr) continue;
    if (first == nullptr) first = &one;
    if (one.format != first->format) {
      throw ConfigError(
          fmt::format("one data set has one format, but '{}' has {} and '{}' has {}. To mix them, "
                      "give each its own --data, and --data_weights.",
                      first->name, first->format->description, one.name, one.format->description));
    }
  }
  if (first != nullptr) return first->format;
  for (const Candidate& one : candidates) {
    if (one.problem) std::rethrow_exception(one.problem);
  }
  return nullptr;
}

// Beside tables, a small text is a note. Beside anything much larger, so is a small table.
const Format& textual_format_among(std::span<const DataFile> files, const Search& search) {
  constexpr std::uint64_t largest_note = std::uint64_t{1} << 20U;
  struct Found {
    std::string first;
    std::uint64_t bytes = 0;
  };
  std::map<std::string_view, Found> found;
  std::uint64_t total = 0;
  for (const DataFile& file : files) {
    const std::string_view name = textual_format_of(file);
    found.try_emplace(name.empty() ? "text" : name, file.path).first->second.bytes += file.size;
    total += file.size;
  }
  if (found.size() > 1) {
    std::erase_if(found, [&](const auto& one) {
      return one.second.bytes < largest_note &&
             one.second.bytes * (one.first == "text" ? 2 : 20) < total;
    });
  }
  if (found.size() < 2) return found.empty() ? text_format() : format_named(found.begin()->first);
  std::vector<Reading> readings;
  std::vector<std::string> places;
  for (const auto& [name, one] : found) {
    const std::string_view description = format_named(name).description;
    const std::string folder = one.first.substr(0, one.first.rfind('/') + 1);
    readings.push_back(
        name == "text"
            ? Reading{"the lines of text",
                      "",
                      {escape_pattern(folder) + "*" +
                       one.first.substr(one.first.find('.', folder.size()))}}
            : Reading{fmt::format("the {}", description), fmt::format("--format={}", name)});
    places.push_back(fmt::format("{} such as {}", description, one.first));
  }
  search.refuse(fmt::format("the data has several formats: {}.", fmt::join(places, ", and ")),
                std::move(readings));
}

// Chooses among text, JSON Lines and CSV. The files of the other two become side files.
const Format& settle_textual(std::span<Matched> all, Search& search) {
  const Format* chosen =
      search.options().format.empty() ? nullptr : &format_named(search.options().format);
  std::string chosen_by;
  for (Matched& matched : all) {
    search.begin(matched.pattern);
    if (!search.is_plain())
      std::ranges::move(std::exchange(matched.texts, {}), std::back_inserter(matched.files));
    std::vector<DataFile> files = matched.files;
    for (Folder* folder : matched.folders) folder->add_textual_files(files);
    if (search.options().format.empty() && !files.empty()) {
      const Format& own = textual_format_among(files, search);
      if (chosen == nullptr) chosen_by = matched.pattern;
      chosen =
          common_format(std::array{Candidate{chosen_by, chosen}, Candidate{matched.pattern, &own}});
    }
    if (chosen == nullptr || search.options().format == text_format().name) continue;
    for (Folder* folder : matched.folders) folder->keep_textual(*chosen);
    const auto is_other = [&](const DataFile& file) {
      return is_side_file(file) && textual_format_of(file) != chosen->name;
    };
    if (std::ranges::all_of(matched.files, is_other) && matched.folders.empty()) continue;
    std::erase_if(matched.files, [&](const DataFile& file) {
      if (is_other(file)) pass_over(file, search.layout());
      return is_other(file);
    });
  }
  return chosen != nullptr ? *chosen : text_format();
}

const Format& format_of_all(std::span<const Matched> all, Search& search) {
  if (!search.options().format.empty())
    return format_named(search.options().format, search.options().formats);
  std::vector<Candidate> candidates;
  for (const Matched& matched : all) add_candidates(matched, search, candidates);
  const Format* format = common_format(candidates);
  return format != nullptr ? *format : format_named("tfrecord");  // Where an empty file is valid.
}

}  // namespace

std::vector<Matched> sort_matches(std::span<const std::string> patterns, Matches matches,
                                  Search& search) {
  const bool among_images = std::ranges::any_of(matches.files, has_image_name);
  std::vector<Matched> all;
  std::vector<DataFile> side_files;
  std::span<DataFile> files = matches.files;
  std::span<const std::string> folders = matches.folders;
  for (Matches::Share& share : matches.shares) {
    Matched& matched = all.emplace_back(patterns[all.size()], std::move(share.globs));
    matched.is_single = share.files + share.folders == 1;
    sort_files(files.first(share.files), among_images, matched, search, side_files);
    for (const std::string& folder : folders.first(share.folders)) {
      if (!search.is_plain() && lies_in_system_folder(folder, matched.pattern)) {
        search.layout().passed_over_folders.push_back(folder);
      } else {
        matched.folders.push_back(&search.named(folder));
      }
    }
    if (matched.files.empty() && matched.folders.empty())
      matched.files = std::exchange(matched.texts, {});
    files = files.subspan(share.files);
    folders = folders.subspan(share.folders);
  }
  // Other side files are data only where there is nothing else, and clutter last of all.
  const auto has_data = [](const Matched& one) {
    return !one.files.empty() || !one.folders.empty();
  };
  if (std::ranges::none_of(all, has_data)) {
    const auto is_wanted = [](const DataFile& file) { return !is_clutter(file_name(file)); };
    const bool any = std::ranges::any_of(side_files, is_wanted);
    const auto rest = std::ranges::stable_partition(
        side_files, [&](const DataFile& file) { return any && !is_wanted(file); });
    all[0].files.assign(rest.begin(), rest.end());
    side_files.erase(rest.begin(), rest.end());
  }
  for (const DataFile& file : side_files) pass_over(file, search.layout());
  return all;
}

const Format& detect_format(std::span<Matched> all, Search& search) {
  const Format* format = &format_of_all(all, search);
  if (format == &text_format() || (is_textual(format) && !search.options().format.empty()))
    format = &settle_textual(all, search);
  for (Matched& matched : all) {
    for (const DataFile& text : std::exchange(matched.texts, {})) pass_over(text, search.layout());
  }
  return *format;
}

}  // namespace stoker::detail
