#pragma once

#include <map>
#include <memory>
#include <string>

#include "stoker/pipeline/layout/search.h"

namespace stoker::detail {

/// The labels.txt files that go with some shards or arrays.
struct LabelsFiles {
  /// For each folder of data files, as `folder_of` gives it. Empty where there is none.
  std::map<std::string, std::string> by_folder;
  /// One whose order comes before theirs, if any does.
  std::string first;
};

/// TensorFlow Datasets names a feature's classes in `<feature>.labels.txt`. Such a file comes
/// before a folder's labels.txt.
void find_labels_of_field(const Catalog& data, LabelsFiles& files, const Search& search);

/// Gives data that has just been opened the class names in those files. Where they differ, they are
/// joined by name, and the labels follow. Throws ConfigError for a file that cannot be used.
std::shared_ptr<const Catalog> with_class_names(std::shared_ptr<const Catalog> data,
                                                const LabelsFiles& files, Search& search);

}  // namespace stoker::detail
