#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/layout/class_order.h"
#include "stoker/pipeline/layout/split_folders.h"

namespace stoker::detail {

/// Gathers images from folders, with the class of each, and numbers the classes.
class ClassFolders {
 public:
  /// It must outlive this.
  explicit ClassFolders(Search& search) : search_(&search) {}

  /// Goes down to the classes, through wrappers and the chosen splits. A folder with no images in
  /// sub-folders is one class itself. `beside` is the folder that a pattern's matches have in
  /// common, or null.
  void add_folder(Folder& root, Folder* beside);
  /// Each file's class is the folder that it is in.
  void add_files(std::vector<DataFile> files, Folder* beside);

  std::shared_ptr<const Catalog> open() &&;

 private:
  /// The images of one class folder. No name stands for no label.
  struct Group {
    std::string name;
    std::vector<DataFile> images;
    const ClassOrder* order = nullptr;
  };

  /// Where the classes of one split are.
  struct Level {
    Folder* folder = nullptr;
    /// Empty where the images lie in no class folders.
    std::vector<Folder*> classes;
  };

  Level find_classes(const SplitFolder& split, const ClassOrder* order) const;
  const ClassOrder* order_of(const Level& level, Folder* beside, bool by_folders);
  const ClassOrder* order_in_file(const std::string& path, std::span<const std::string> folders);
  const ClassOrder* order_of_training(Folder* train, Folder* base);
  void check_are_classes(const Level& level) const;

  void add_splits(std::span<const SplitFolder> folders, const std::string& place,
                  const ClassOrder* order, Folder* beside);
  bool add_splits_within_classes(const Level& level, const ClassOrder* order);
  void add_one_class(const std::string& folder, std::vector<DataFile> images, Folder* beside);
  std::size_t add_level(const Level& level, const ClassOrder* order);

  Search* search_;
  std::vector<Group> groups_;
  /// By their sources.
  std::map<std::string, ClassOrder> orders_;
  std::map<const Folder*, const ClassOrder*> training_orders_;
};

/// The images at any depth, each folder's own before those below it.
std::vector<DataFile> take_all_images(Folder& folder);

}  // namespace stoker::detail
