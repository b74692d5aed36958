#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stoker/pipeline/formats/read_plan.h"

namespace stoker::detail {

const Format& image_format();
const Format& text_format();
/// Whether it is text, JSON Lines or CSV. Such files are told by their names, and are data only
/// where there is nothing else. `text_format` stands for all three until one has been chosen.
bool is_textual(const Format* format);
/// Whether the file is data of that one of the three, which the options may have named.
bool is_of_textual(const DataFile& file, const Format& format, const OpenOptions& options);

/// Whether a system keeps things of its own in a folder of this name, as a NAS does in @eaDir.
bool is_system_folder(std::string_view name);

/// A folder of this machine. It is listed once, when that is first needed, and it keeps the files
/// that nobody takes, so that they can be counted. Listing throws Cancelled when told to stop.
class Folder {
 public:
  enum class Use : std::uint8_t { none, read, other_split };

  /// The options and the parent must outlive it.
  Folder(std::string path, const OpenOptions& options, Folder* parent = nullptr);

  const std::string& path() const noexcept { return path_; }
  const std::string& name() const noexcept { return name_; }
  Folder* parent() const noexcept { return parent_; }
  /// Equal for two paths to one folder.
  const std::pair<std::uint64_t, std::uint64_t>& identity() const noexcept { return identity_; }

  /// Sorted, and without hidden ones, systems' own and links back to a folder above.
  std::vector<Folder*> folders();
  std::vector<Folder*> folders_with(const Format& format);
  /// Its own files that have not been taken.
  const std::vector<DataFile>& files();
  /// The path of its labels.txt, or nothing.
  const std::string& labels_file();

  /// The formats that its own files are recognised as, other than images and text.
  std::vector<const Format*> record_formats();
  bool has_own(const Format& format);
  /// The same, at any depth.
  bool holds(const Format& format);
  /// The format of the first data at any depth. Text counts only where there is nothing else.
  const Format* kind();
  /// Why the first file at any depth that should be data is in no known format. Null if none is so.
  std::exception_ptr problem();
  /// The files at any depth that are of a textual format by their names.
  void add_textual_files(std::vector<DataFile>& all);
  /// From now on only the files of that format count as textual, at any depth.
  void keep_textual(const Format& format);
  /// By their names. It stops counting at `most`.
  std::size_t count_images(std::size_t most);
  std::size_t count_own_images();
  /// Whether it has nothing at any depth but clutter.
  bool is_empty();

  /// Throws DataError for a link that leads nowhere, and may have been one to a folder.
  void check_links();

  /// Each gives up some of its own files, and marks the folder as read.
  std::vector<DataFile> take_images();
  std::vector<DataFile> take_records(const Format& format);
  /// Takes the files that are neither images nor side files, whatever their content.
  std::vector<DataFile> take_unknown(const std::function<bool(const DataFile&)>& wanted);

  /// The folders above it then count as read.
  void mark(Use use);
  /// Adds what has not been used, at any depth.
  void count_passed_over(DataLayout& layout);

 private:
  enum class Kind : std::uint8_t { image, text, side, unknown };
  /// What the files with one ending were recognised as.
  struct Detection {
    const Format* format = nullptr;
    std::exception_ptr problem;
    std::size_t files = 0;
  };

  void list();
  void detect();
  void find_signatures(std::size_t most);
  bool begins_with_images();
  const Format* own_kind();
  std::size_t count(Kind kind) const;
  std::vector<DataFile> take(const std::function<bool(const DataFile&, Kind)>& wanted);

  std::string path_;
  std::string name_;
  const OpenOptions* options_;
  Folder* parent_;
  std::pair<std::uint64_t, std::uint64_t> identity_;
  Use use_ = Use::none;

  bool listed_ = false;
  bool is_run_ = false;  // A training run's folder, which holds no data.
  std::vector<DataFile> files_;
  std::vector<Kind> kinds_;  // One for each file.
  std::vector<std::unique_ptr<Folder>> folders_;
  std::vector<std::string> hidden_folders_;
  std::size_t hidden_files_ = 0;
  std::string labels_file_;

  std::optional<bool> begins_with_images_;
  std::optional<std::map<std::string, Detection>> by_ending_;
  std::map<const Format*, bool> holds_;
};

std::vector<std::string> folder_names(std::span<Folder* const> folders);

/// The labels.txt in `folder`, or in one above it that was listed, or else in `beside` if that is
/// not null. Empty if there is none.
std::string nearest_labels_file(Folder* folder, Folder* beside);

/// Throws DataError for a link that leads nowhere.
void check_link(const DataFile& file);

/// Counts one file, and names it if it might be data.
void pass_over(const DataFile& file, DataLayout& layout);

}  // namespace stoker::detail
