#include "stoker/tools/runs/run_files.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>

#include "stoker/pipeline/io/folder_lock.h"
#include "stoker/pipeline/io/output_guard.h"
#include "stoker/pipeline/io/run_folder_names.h"
#include "stoker/tools/summary/event_fields.h"
#include "stoker/tools/summary/reader.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view checkpoint_prefix = "checkpoint-";

// Replaces each number by a #: "checkpoint-120.json" gives "checkpoint-#.json".
std::string pattern_of(std::string_view name) {
  std::string pattern;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !pattern.ends_with('#')) pattern += is_digit ? '#' : letter;
  }
  return name.find('#') == std::string_view::npos ? pattern : "";
}

bool has_near_its_start(const fs::path& file, std::string_view text) {
  std::string start(512, '\0');
  std::error_code absent;
  if (fs::is_regular_file(file, absent)) std::ifstream(file).read(start.data(), std::ssize(start));
  return start.find(text) != std::string::npos;
}

bool is_own_json(const fs::path& file) {
  return pattern_of(file.filename().native()) == "checkpoint-#.json" &&
         has_near_its_start(file, R"("stoker-checkpoint")");
}

bool is_own_event_file(const fs::path& file) {
  return is_event_file(file) &&
         file.filename().native().find(events::own_mark) != std::string::npos;
}

// Weights with neither their JSON nor an optimizer's file are somebody's own copy.
bool is_part_of_checkpoint(const fs::path& file) {
  constexpr std::array<std::string_view, 4> parts{"checkpoint-#.json", "checkpoint-#.safetensors",
                                                  "checkpoint-#.averages.safetensors",
                                                  "checkpoint-#.optimizer.safetensors"};
  const std::string name = file.filename();
  if (name.starts_with(".checkpoint-") && name.ends_with(".tmp")) return true;
  const bool set_aside = file.extension() == ".damaged";
  if (std::ranges::count(parts, pattern_of(set_aside ? file.stem().native() : name)) == 0)
    return false;
  const std::string stem = file.parent_path() / name.substr(0, name.find('.'));
  std::error_code absent;
  return set_aside || is_own_json(stem + ".json") ||
         fs::exists(stem + ".optimizer.safetensors", absent);
}

bool is_for_projector(const fs::path& file) {
  constexpr std::array<std::string_view, 4> parts{"projector_config.pbtxt", "embeddings-#.tsv",
                                                  "embeddings-#.labels.tsv", "embeddings-#.png"};
  return std::ranges::count(parts, pattern_of(file.filename().native())) > 0 &&
         has_near_its_start(file.parent_path() / parts[0], R"("embeddings-0.tsv")");
}

// A network that is not named after its run may have been put there by the user.
bool is_network_of_run(const fs::path& file) {
  const std::string run = fs::absolute(file).lexically_normal().parent_path().filename();
  const std::string name = file.filename();
  const std::string rest = name.starts_with(run) ? pattern_of(name.substr(run.size())) : "";
  return (rest == "-#.pb.gz" || rest == "-swa-#.pb.gz") && is_own_network(file);
}

bool is_own(const fs::path& file) {
  std::error_code absent;
  if (!fs::is_regular_file(fs::symlink_status(file, absent))) return false;
  return is_own_event_file(file) || is_part_of_checkpoint(file) || is_for_projector(file) ||
         is_network_of_run(file) || file.filename() == run_names::claim ||
         (file.filename() == run_names::finished && fs::is_empty(file, absent));
}

}  // namespace

std::vector<fs::path> folder_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator each(folder, error); each != fs::directory_iterator();
       each.increment(error)) {
    entries.push_back(each->path());
  }
  std::ranges::sort(entries);
  return entries;
}

std::vector<fs::path> event_files(const fs::path& folder) {
  std::vector<fs::path> files = folder_entries(folder);
  std::erase_if(files, [](const fs::path& file) {
    std::error_code absent;
    return !is_event_file(file) || !fs::is_regular_file(file, absent);
  });
  return files;
}

std::optional<std::uint64_t> saved_step(const fs::path& folder) {
  std::optional<std::uint64_t> newest;
  for (const fs::path& file : folder_entries(folder)) {
    if (!is_own_json(file)) continue;
    const std::uint64_t step =
        std::strtoull(file.filename().c_str() + checkpoint_prefix.size(), nullptr, 10);
    newest = std::max(newest.value_or(0), step);
  }
  return newest;
}

bool is_own_run(const fs::path& folder) {
  return std::ranges::any_of(event_files(folder), is_own_event_file) || saved_step(folder);
}

bool is_in_progress(const fs::path& folder) {
  const auto is_in_use = [](const fs::path& place) {
    return FolderLock::is_taken(place) || std::ranges::any_of(event_files(place), is_locked);
  };
  std::error_code absent;
  const fs::path real = fs::canonical(folder, absent);
  return is_in_use(folder) || is_in_use(folder / "eval") ||
         (real.filename() == run_names::best && is_in_use(real.parent_path()));
}

std::vector<fs::path> own_files(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::path& place : {folder / "eval", folder / run_names::best, folder}) {
    std::error_code absent;
    const bool is_another_run = place.filename() == "eval" && saved_step(place);
    if (place != folder && (is_another_run || fs::is_symlink(place, absent))) continue;
    std::ranges::copy_if(folder_entries(place), std::back_inserter(files), is_own);
  }
  return files;
}

std::uint64_t bytes_below(const fs::path& folder) {
  std::uint64_t bytes = 0;
  for (const fs::path& entry : folder_entries(folder)) {
    std::error_code gone;
    const fs::file_status status = fs::symlink_status(entry, gone);
    const std::uint64_t size = fs::is_regular_file(status) ? fs::file_size(entry, gone) : 0;
    if (!gone) bytes += fs::is_directory(status) ? bytes_below(entry) : size;
  }
  return bytes;
}

}  // namespace stoker::detail
