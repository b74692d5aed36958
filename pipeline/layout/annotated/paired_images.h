#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "stoker/pipeline/layout/annotated/site.h"

namespace stoker::detail {

/// A split that a file of the data set lists.
struct ListedSplit {
  std::string name;
  /// Each is a folder with its slash, or an image's path, whose ending may be missing.
  std::vector<std::string> members;
};

/// The images of a layout in which each has a file of annotations with a like name.
class PairedImages {
 public:
  using Test = std::function<bool(const DataFile&)>;
  /// For each image its file, or null.
  using Partners = std::vector<const DataFile*>;

  /// The site must outlive it.
  PairedImages(Site& site, const Test& is_image);

  std::size_t size() const noexcept { return images_.size(); }
  /// Throws ConfigError for a file that could be of several images.
  Partners pair_with(const Test& is_partner);

  struct Chosen {
    /// With their files and ids. One that is listed and missing has the size 0.
    std::vector<AnnotatedImage> images;
    /// For each of those, its place among `Partners`.
    std::vector<std::optional<std::size_t>> places;
  };
  /// The images of the splits that the options ask for, or none. Where nothing is `listed`, the
  /// folders' names give the splits. With no partners at all, every split counts as annotated.
  Chosen choose(const Partners& partners, const std::vector<ListedSplit>& listed = {});

  /// What to tell of the files that found no image.
  std::vector<std::string> warnings() const;

 private:
  struct Members {
    std::vector<std::size_t> found;
    std::vector<std::string> missing;
  };

  static constexpr std::size_t closeness_levels = 5;
  static constexpr std::size_t several = SIZE_MAX;

  std::array<std::string, closeness_levels> keys_of(std::string_view path, std::string_view stem);
  /// The image, and how closely it fits: 0 is best.
  std::optional<std::pair<std::size_t, std::size_t>> find(std::string_view path,
                                                          std::string_view stem);
  void split_by_lists(const std::vector<ListedSplit>& listed,
                      std::vector<DataLayout::Split>& splits, std::vector<Members>& members);
  void split_by_folders(const Partners& partners, std::vector<DataLayout::Split>& splits,
                        std::vector<Members>& members);

  Site* site_;
  std::vector<const DataFile*> images_;
  std::array<std::unordered_map<std::string, std::size_t>, closeness_levels> by_key_;
  std::vector<const DataFile*> orphans_;
};

/// A file's lines, without the spaces around them and without the empty ones.
std::vector<std::string> lines_of_file(const std::string& path);

/// VOC's lists in ImageSets/`task`.
std::vector<ListedSplit> image_sets(Site& site, std::string_view task);

}  // namespace stoker::detail
