#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/formats/annotations/annotated_images.h"
#include "stoker/pipeline/layout/annotated/path_roles.h"
#include "stoker/pipeline/layout/search.h"

namespace stoker::detail {

/// What a folder holds, by names alone, since it may hold a million images.
struct Glimpse {
  /// With its slash.
  std::string path;
  std::size_t images = 0;
  std::size_t named_as_masks = 0;
  /// The paths of some other files: a few of each ending.
  std::vector<std::string> others;
};

/// A folder that may be a data set of annotated images, and what the user has named of it.
class Site {
 public:
  /// `base` ends in a slash. `named` is that, or a folder within it, or a file of annotations. The
  /// options must outlive it.
  Site(std::string base, std::string named, const std::string& pattern, const OpenOptions& options);

  const std::string& base() const noexcept { return base_; }
  const std::string& named() const noexcept { return named_; }
  bool names_a_file() const noexcept { return !named_.ends_with('/'); }
  bool is_within_named(std::string_view path) const {
    return names_a_file() || path.starts_with(named_);
  }
  const OpenOptions& options() const noexcept { return search_.options(); }
  Search& search() noexcept { return search_; }

  /// The folders near the top, unless they are very many.
  std::span<const Glimpse> folders() const noexcept { return folders_; }
  bool has_images() const;
  /// Of the `others`, those with one of these endings or names, whatever their case.
  std::vector<std::string> glimpsed(std::initializer_list<std::string_view> endings) const;
  /// All of the data set's files. They are listed at the first call.
  const std::vector<DataFile>& files();
  /// Of the folder that a file lies in.
  const FolderPlace& place_of(std::string_view path);

  bool wants(std::string_view target) const { return targets_.contains(target); }
  /// Whether the user has asked for annotations, in one way or another.
  bool insists() const;
  /// Whether the folders of these images seem to be classes, which then come first.
  bool has_class_folders(std::span<const AnnotatedImage> images) const;
  /// The names in `labels_file`, or else in the first file with one of these endings.
  std::vector<std::string> listed_classes(std::initializer_list<std::string_view> endings);

  /// Sets `is_read` on those that the options ask for, or throws ConfigError. Returns false if none
  /// has annotations.
  bool choose(std::vector<DataLayout::Split>& splits);

 private:
  std::string base_;
  std::string named_;
  Search search_;
  TargetList targets_;
  std::vector<Glimpse> folders_;
  std::vector<DataFile> files_;
  std::string last_folder_;
  FolderPlace last_place_;
};

/// The first bytes of a file, or nothing if it cannot be read.
std::string head_of(const std::string& path, std::size_t bytes);

}  // namespace stoker::detail
