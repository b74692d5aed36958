#include "stoker/pipeline/layout/folder.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>

#include <fmt/format.h>
#include <sys/stat.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/lines.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {
namespace {

// How many files of one ending are opened before it is given up, and how many endings.
constexpr std::size_t most_opened = 64;

std::string ending_of(const DataFile& file) {
  return without_digits(extension_when_unpacked(file));
}

// Two formats may read the same files, as "npy" and "arrays" do.
bool is_format(const Format* found, const Format& wanted) {
  return found != nullptr && found->open == wanted.open;
}

// A run's event files are TFRecords, and its projector has pictures and tables.
bool is_of_a_run(const DataFile& file) {
  const std::string_view name = file_name(file);
  return name.starts_with("events.out.tfevents.") ||
         (name.starts_with("checkpoint-") && name.ends_with(".safetensors"));
}

void note_notable(const std::string& path, DataLayout& layout) {
  constexpr std::size_t most_named = 3;
  if (layout.notable++ < most_named) layout.first_notable.push_back(path);
}

// An unfinished download or a backup begins as an image does.
bool has_image_content(const DataFile& file, const std::stop_token& stop) {
  constexpr auto endings = std::to_array<std::string_view>(
      {".part", ".partial", ".crdownload", ".download", ".tmp", ".bak", "~"});
  if (std::ranges::any_of(endings, [&](auto ending) { return file.path.ends_with(ending); }))
    return false;
  try {
    return is_image_file(File(file, stop).head(512));
  } catch (const DataError&) {
    return false;
  }
}

}  // namespace

const Format& image_format() {
  static const Format& format = format_named("image_folder");
  return format;
}

const Format& text_format() {
  static const Format& format = format_named("text");
  return format;
}

bool is_textual(const Format* format) {
  return format == &text_format() ||
         (format != nullptr && (format->name == "jsonl" || format->name == "csv"));
}

bool is_of_textual(const DataFile& file, const Format& format, const OpenOptions& options) {
  if (is_clutter(file_name(file))) return false;
  if (options.format == text_format().name) return !has_image_name(file);
  return textual_format_of(file) == format.name;
}

bool is_system_folder(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"@eadir", "@recycle", "@recently-snapshot", "@tmp", "@__thumb", "#recycle", "#snapshot",
       "~snapshot", "$recycle.bin", "recycler", "system volume information", "lost+found",
       "found.000", "__macosx", "__pycache__", "network trash folder", "temporary items"});
  return std::ranges::find(names, lower_case(name)) != names.end();
}

std::vector<std::string> folder_names(std::span<Folder* const> folders) {
  std::vector<std::string> names;
  for (const Folder* folder : folders) names.push_back(folder->name());
  return names;
}

std::string nearest_labels_file(Folder* folder, Folder* beside) {
  while (folder != nullptr && folder->labels_file().empty()) folder = folder->parent();
  if (folder == nullptr) folder = beside;
  return folder == nullptr ? "" : folder->labels_file();
}

void check_link(const DataFile& file) {
  const std::string target = dead_link_target(file);
  if (target.empty()) return;
  throw DataError({.file = file.path},
                  fmt::format("it is a link to {}, which does not exist. It may be a class or a "
                              "split, so bring that back, or delete the link.",
                              target));
}

void pass_over(const DataFile& file, DataLayout& layout) {
  if (file_name(file) == "labels.txt") return;
  ++layout.passed_over_files;
  if (!is_side_file(file)) note_notable(file.path, layout);
}

Folder::Folder(std::string path, const OpenOptions& options, Folder* parent)
    : path_(std::move(path)), options_(&options), parent_(parent) {
  const std::string full =
      parent == nullptr ? absolute_path(path_, std::filesystem::current_path()) : path_;
  name_ = full.substr(full.rfind('/') + 1);
  struct stat status{};
  stat(path_.c_str(), &status);
  identity_ = {status.st_dev, status.st_ino};
}

void Folder::list() {
  if (listed_) return;
  Matches listing = list_folder(path_, options_->stop);
  listed_ = true;
  files_ = std::move(listing.files);
  hidden_files_ = listing.hidden_files;
  hidden_folders_ = std::move(listing.hidden_folders);
  if (parent_ != nullptr && !options_->plain_layout && std::ranges::any_of(files_, is_of_a_run)) {
    hidden_files_ += std::exchange(files_, {}).size();
    std::ranges::move(std::exchange(listing.folders, {}), std::back_inserter(hidden_folders_));
    is_run_ = true;
  }
  for (const DataFile& file : files_) {
    Kind& kind = kinds_.emplace_back(Kind::unknown);
    if (has_image_name(file)) {
      kind = Kind::image;
    } else if (is_side_file(file)) {
      kind = suits_lines(file, "") && !is_clutter(file_name(file)) ? Kind::text : Kind::side;
      if (file_name(file) == "labels.txt") labels_file_ = file.path;
    }
  }
  for (std::string& path : listing.folders) {
    auto below = std::make_unique<Folder>(std::move(path), *options_, this);
    const Folder* above = this;
    while (above != nullptr && above->identity_ != below->identity_) above = above->parent_;
    if (above != nullptr) continue;
    if (is_system_folder(below->name_) && !options_->plain_layout) {
      hidden_folders_.push_back(below->path_);
    } else {
      folders_.push_back(std::move(below));
    }
  }
}

// It spares listing the million images of a split that is not read, to learn that they are there.
bool Folder::begins_with_images() {
  if (begins_with_images_) return *begins_with_images_;
  check_not_stopped(options_->stop);
  int lead = 0;
  std::size_t seen = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path_, error);
       !error && entry != std::filesystem::directory_iterator() && seen++ < most_opened;
       entry.increment(error)) {
    const DataFile file{entry->path()};
    std::error_code unknown;
    if (is_side_file(file) || entry->is_directory(unknown)) continue;
    lead += has_image_name(file) ? 1 : -1;
  }
  return *(begins_with_images_ = lead > 0);
}

// A side file's name yields to a signature, so that no shard is lost for being called train.db.
// Among images there is no such check, since a caption beside each would double the files to open.
void Folder::find_signatures(std::size_t most) {
  if (count(Kind::image) > most_opened) return;
  for (std::size_t i = 0; i < files_.size() && most > 0; ++i) {
    if (kinds_[i] != Kind::side && kinds_[i] != Kind::text) continue;
    --most;
    if (has_data_signature(files_[i], *options_)) kinds_[i] = Kind::unknown;
  }
}

// The first file of an ending that is recognised decides. Another may just be damaged, and its
// reader says so.
void Folder::detect() {
  if (by_ending_) return;
  list();
  find_signatures(most_opened);
  std::map<std::string, Detection> found;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    if (kinds_[i] != Kind::unknown) continue;
    Detection& ending = found[ending_of(files_[i])];
    if (++ending.files > most_opened || ending.format != nullptr || found.size() > most_opened)
      continue;
    try {
      ending.format = format_of(files_[i], *options_);
    } catch (const DataError&) {
      if (!ending.problem) ending.problem = std::current_exception();
    }
  }
  by_ending_ = std::move(found);
}

std::size_t Folder::count(Kind kind) const {
  return std::ranges::count(kinds_, kind);
}

std::vector<Folder*> Folder::folders() {
  list();
  std::vector<Folder*> all;
  all.reserve(folders_.size());
  for (const std::unique_ptr<Folder>& below : folders_) all.push_back(below.get());
  return all;
}

std::vector<Folder*> Folder::folders_with(const Format& format) {
  std::vector<Folder*> some = folders();
  std::erase_if(some, [&](Folder* below) { return !below->holds(format); });
  return some;
}

const std::vector<DataFile>& Folder::files() {
  list();
  return files_;
}

const std::string& Folder::labels_file() {
  list();
  return labels_file_;
}

std::vector<const Format*> Folder::record_formats() {
  detect();
  std::vector<const Format*> formats;
  for (const auto& [ending, found] : *by_ending_) {
    if (found.format != nullptr && found.format != &image_format() &&
        std::ranges::count(formats, found.format) == 0) {
      formats.push_back(found.format);
    }
  }
  return formats;
}

bool Folder::has_own(const Format& format) {
  if (&format == &image_format() && begins_with_images()) return true;
  list();
  if (is_textual(&format)) {
    if (options_->format.empty()) return count(Kind::text) > 0;
    return std::ranges::any_of(
        files_, [&](const DataFile& file) { return is_of_textual(file, format, *options_); });
  }
  if (&format == &image_format() && (count(Kind::image) > 0 || options_->plain_layout))
    return count(Kind::image) > 0;
  detect();
  return std::ranges::any_of(
      *by_ending_, [&](const auto& ending) { return is_format(ending.second.format, format); });
}

bool Folder::holds(const Format& format) {
  if (const auto known = holds_.find(&format); known != holds_.end()) return known->second;
  return holds_[&format] = has_own(format) || std::ranges::any_of(folders(), [&](Folder* below) {
                             return below->holds(format);
                           });
}

const Format* Folder::own_kind() {
  if (begins_with_images()) return &image_format();
  const std::vector<const Format*> formats = record_formats();
  if (!formats.empty() && count(Kind::image) <= count(Kind::unknown)) return formats.front();
  if (has_own(image_format())) return &image_format();
  return has_own(text_format()) ? &text_format() : nullptr;
}

const Format* Folder::kind() {
  const Format* found = own_kind();
  if (found != nullptr && found != &text_format()) return found;
  for (Folder* below : folders()) {
    const Format* other = below->kind();
    if (other != nullptr) found = other;
    if (found != nullptr && found != &text_format()) break;
  }
  return found;
}

std::exception_ptr Folder::problem() {
  detect();
  for (const auto& [ending, found] : *by_ending_) {
    if (found.format == nullptr && found.problem) return found.problem;
  }
  if (has_own(text_format())) return nullptr;
  for (Folder* below : folders()) {
    if (std::exception_ptr found = below->problem()) return found;
  }
  return nullptr;
}

void Folder::add_textual_files(std::vector<DataFile>& all) {
  list();
  for (std::size_t i = 0; i < files_.size(); ++i) {
    if (kinds_[i] == Kind::text) all.push_back(files_[i]);
  }
  for (Folder* below : folders()) below->add_textual_files(all);
}

void Folder::keep_textual(const Format& format) {
  list();
  for (std::size_t i = 0; i < files_.size(); ++i) {
    if (kinds_[i] == Kind::text && textual_format_of(files_[i]) != format.name)
      kinds_[i] = Kind::side;
  }
  holds_.clear();
  for (Folder* below : folders()) below->keep_textual(format);
}

std::size_t Folder::count_own_images() {
  list();
  return count(Kind::image);
}

std::size_t Folder::count_images(std::size_t most) {
  std::size_t images = count_own_images();
  for (Folder* below : folders()) {
    if (images < most) images += below->count_images(most - images);
  }
  return images;
}

bool Folder::is_empty() {
  return std::ranges::all_of(files(), is_clutter, file_name) && !is_run_ &&
         std::ranges::all_of(folders(), &Folder::is_empty);
}

void Folder::check_links() {
  list();
  if (options_->plain_layout) return;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    if (kinds_[i] == Kind::unknown) check_link(files_[i]);
  }
}

std::vector<DataFile> Folder::take(const std::function<bool(const DataFile&, Kind)>& wanted) {
  list();
  mark(Use::read);
  std::vector<DataFile> taken;
  std::vector<DataFile> left;
  std::vector<Kind> kinds_left;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    check_not_stopped(options_->stop);
    const bool is_wanted = wanted(files_[i], kinds_[i]);
    (is_wanted ? taken : left).push_back(std::move(files_[i]));
    if (!is_wanted) kinds_left.push_back(kinds_[i]);
  }
  files_ = std::move(left);
  kinds_ = std::move(kinds_left);
  return taken;
}

std::vector<DataFile> Folder::take_images() {
  check_links();
  return take([&](const DataFile& file, Kind kind) {
    return kind == Kind::image || (kind == Kind::unknown && !options_->plain_layout &&
                                   has_image_content(file, options_->stop));
  });
}

std::vector<DataFile> Folder::take_records(const Format& format) {
  if (is_textual(&format)) {
    return take([&](const DataFile& file, Kind kind) {
      return options_->format.empty() ? kind == Kind::text : is_of_textual(file, format, *options_);
    });
  }
  if (!has_own(format) && !format.nests()) return {};
  find_signatures(SIZE_MAX);
  return take([&](const DataFile& file, Kind kind) {
    if (kind != Kind::unknown) return false;
    const auto found = by_ending_->find(ending_of(file));
    return found == by_ending_->end() || found->second.format == nullptr ||
           is_format(found->second.format, format);
  });
}

std::vector<DataFile> Folder::take_unknown(const std::function<bool(const DataFile&)>& wanted) {
  if (std::ranges::none_of(files(), wanted)) return {};
  return take(
      [&](const DataFile& file, Kind kind) { return kind == Kind::unknown && wanted(file); });
}

void Folder::mark(Use use) {
  use_ = use;
  for (Folder* above = parent_; above != nullptr; above = above->parent_) above->use_ = Use::read;
}

void Folder::count_passed_over(DataLayout& layout) {
  if (use_ == Use::other_split) return;
  if (use_ == Use::none) {
    layout.passed_over_folders.push_back(path_);
    if (kind() != nullptr && kind() != &text_format()) note_notable(path_, layout);
    return;
  }
  for (const DataFile& file : files()) pass_over(file, layout);
  layout.passed_over_files += hidden_files_;
  layout.passed_over_folders.insert(layout.passed_over_folders.end(), hidden_folders_.begin(),
                                    hidden_folders_.end());
  for (Folder* below : folders()) below->count_passed_over(layout);
}

}  // namespace stoker::detail
