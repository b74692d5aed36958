#include "stoker/pipeline/formats/image_folder.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/format.h"
#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/image/preprocessor.h"
#include "stoker/pipeline/io/file.h"
#include "stoker/runtime/detail/suggest.h"
#include "stoker/runtime/sources.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

using Classes = std::map<std::string, std::vector<DataFile>>;

std::string folder_name(const std::string& folder) {
  return fs::path(absolute_path(folder, fs::current_path())).filename();
}

// Stops once it has `most` images. `above` holds the folders on the way here, so that a link back
// to one of them is not followed.
void collect(const std::string& folder, std::vector<fs::path> above, std::vector<DataFile>& images,
             std::size_t most = SIZE_MAX) {
  fs::path real = fs::canonical(folder);
  if (images.size() >= most || std::ranges::find(above, real) != above.end()) return;
  above.push_back(std::move(real));
  const Matches listing = list_folder(folder);
  std::ranges::copy_if(listing.files, std::back_inserter(images), has_image_name);
  for (const std::string& below : listing.folders) collect(below, above, images, most);
}

// Without the folder that `stoker train` makes when it is run among the classes.
std::vector<std::string> sub_folders(const std::string& root) {
  std::vector<std::string> folders = list_folder(root).folders;
  std::erase_if(folders, [](const std::string& folder) {
    return folder_name(folder) == "runs" && !holds_images(folder);
  });
  return folders;
}

// The folders whose sub-folders are the classes: `root`, or those of its splits that are wanted.
std::vector<std::string> split_folders(const std::string& root, const std::string& split) {
  constexpr std::array splits{"train", "validation", "val", "valid", "test"};
  std::vector<std::string> folders = sub_folders(root);
  std::vector<std::string> names;
  for (const std::string& folder : folders) {
    const bool named =
        std::ranges::find(splits, names.emplace_back(folder_name(folder))) != splits.end();
    if (!named || sub_folders(folder).empty()) return {root};
  }
  if (folders.empty()) return {root};
  if (split.empty()) return folders;
  auto found = std::ranges::find(names, split);
  if (found == names.end() && (split == "test" || split == "validation")) {
    found = std::ranges::find_if(names,
                                 [](const std::string& name) { return name.starts_with("val"); });
  }
  if (found == names.end()) throw_unknown_name("split", split, names);
  return {folders[found - names.begin()]};
}

void add_by_parent(std::vector<DataFile> files, Classes& classes) {
  std::string parent = "/";
  std::vector<DataFile>* images = nullptr;
  for (DataFile& file : files) {
    const std::string folder = fs::path(file.path).parent_path();
    if (images == nullptr || folder != parent) images = &classes[folder_name(parent = folder)];
    images->push_back(std::move(file));
  }
}

// A class with no image keeps its label, so that two splits number their classes alike.
void add_root(const std::string& root, Classes& classes) {
  const std::vector<std::string> folders = sub_folders(root);
  if (std::ranges::none_of(folders, holds_images)) {
    collect(root, {}, classes[folder_name(root)]);
    return;
  }
  for (const std::string& folder : folders)
    collect(folder, {fs::canonical(root)}, classes[folder_name(folder)]);
}

class ImageFolderSource final : public CatalogSource<IndexedSource<Record>> {
 public:
  /// The labels are the catalog's.
  ImageFolderSource(std::shared_ptr<const Catalog> catalog, std::span<const std::int64_t> labels,
                    std::uint64_t largest)
      : CatalogSource(std::move(catalog)), labels_(labels), largest_(largest) {}

  std::size_t prepare(std::size_t budget) override {
    pool_.emplace(PoolOptions{.max_idle_bytes = std::min(budget / 32, std::size_t{64} << 20U)});
    return 0;
  }

  std::uint64_t size() const override { return labels_.size(); }
  Identity identify(std::uint64_t index) const override {
    return {.file = static_cast<std::uint32_t>(index)};
  }
  Record get(std::uint64_t index, const std::stop_token& /*stop*/) const override {
    return {.label = labels_[index], .unfetched = catalog().files()[index].size};
  }

  void fetch(Record& record, const Identity& identity, const std::stop_token& stop) const {
    const DataFile& file = catalog().files()[identity.file];
    if (file.size > largest_) {
      throw DataError(
          fmt::format("the file has {} bytes, above --max_record_size={}", file.size, largest_));
    }
    record.bytes = pool_->acquire(std::exchange(record.unfetched, 0));
    File(file, stop).read(0, record.bytes.span());
  }

 private:
  std::span<const std::int64_t> labels_;
  std::uint64_t largest_;
  mutable std::optional<BufferPool> pool_;
};

class ImageFolderCatalog final : public Catalog {
 public:
  /// `names` has every class, by label.
  ImageFolderCatalog(Classes classes, std::vector<std::string> names, const Limits& limits)
      : limits_(limits) {
    info_ = {
        .format = "image_folder", .encoding = Encoding::image, .class_names = std::move(names)};
    for (std::size_t label = 0; label < info_.class_names.size(); ++label) {
      std::vector<DataFile> images = std::move(classes[info_.class_names[label]]);
      labels_.insert(labels_.end(), images.size(), static_cast<std::int64_t>(label));
      std::ranges::move(images, std::back_inserter(files_));
    }
    info_.records = files_.size();
    info_.classes = std::ssize(info_.class_names);
  }

  Location locate(const Identity& identity, std::uint64_t /*offset*/) const override {
    return {.file = files_.at(identity.file).path};
  }

  bool can_permute() const override { return true; }
  const Limits& limits() const noexcept { return limits_; }

  Records read(const ReadPlan& plan) const override {
    const auto source =
        std::make_shared<ImageFolderSource>(shared_from_this(), labels_, limits_.max_record_size);
    SourceOptions options = plan.source;
    options.execution = Execution::compute;  // Only fetching touches the files.
    return {from_index(source, options), std::bind_front(&ImageFolderSource::fetch, source)};
  }

  Classes classes() const {
    Classes classes;
    for (std::size_t i = 0; i < files_.size(); ++i) {
      classes[info_.class_names[labels_[i]]].push_back(files_[i]);
    }
    return classes;
  }

 private:
  Limits limits_;
  std::vector<std::int64_t> labels_;
};

// In the order of the labels.txt in `root` if that names them, or else of the training split's
// folders, so that another split with fewer classes numbers them alike.
std::vector<std::string> class_order(const Classes& classes, const std::string& root) {
  const auto is_class = [&](const std::string& name) { return classes.contains(name); };
  std::string source = root + "/labels.txt";
  std::vector<std::string> names =
      root.empty() ? std::vector<std::string>() : class_names_beside(source);
  if (std::ranges::none_of(names, is_class)) {
    names.clear();
    source = root + "/train";
    if (!root.empty() && fs::is_directory(source) && split_folders(root, "")[0] != root) {
      for (const std::string& folder : sub_folders(source)) names.push_back(folder_name(folder));
    }
  }
  const std::set<std::string> known(names.begin(), names.end());
  for (const auto& [name, images] : classes) {
    if (known.empty()) names.push_back(name);
    if (known.empty() || known.contains(name) || images.empty()) continue;
    throw ConfigError(fmt::format("{} is in the class '{}', which {} lacks. Add it there.",
                                  images[0].path, name, source));
  }
  return names;
}

}  // namespace

bool is_image_file(std::string_view head) {
  return image::is_image(std::as_bytes(std::span(head)));
}

bool has_image_name(const DataFile& file) {
  constexpr auto extensions = std::to_array<std::string_view>(
      {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff",
       ".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".avif"});
  return std::ranges::find(extensions, lower_case_extension(file.path)) != extensions.end();
}

bool holds_images(const std::string& folder) {
  std::vector<DataFile> images;
  collect(folder, {}, images, 1);
  return !images.empty();
}

std::shared_ptr<const Catalog> open_image_files(std::vector<DataFile> files,
                                                const OpenOptions& options) {
  return open_images({.files = std::move(files)}, options);
}

std::shared_ptr<const Catalog> open_images(Matches matches, const OpenOptions& options) {
  Classes classes;
  for (const std::string& folder : matches.folders) {
    for (const std::string& root : split_folders(folder, options.split)) add_root(root, classes);
  }
  add_by_parent(std::move(matches.files), classes);
  for (auto& [name, images] : classes) drop_repeats(images);
  std::vector<std::string> names =
      class_order(classes, matches.folders.size() == 1 ? matches.folders[0] : "");
  return std::make_shared<ImageFolderCatalog>(std::move(classes), std::move(names), options.limits);
}

std::shared_ptr<const Catalog> with_fewer_images(
    const Catalog& images, const std::function<void(std::vector<DataFile>&)>& thin_out) {
  const auto& all = dynamic_cast<const ImageFolderCatalog&>(images);
  Classes classes = all.classes();
  for (auto& [name, files] : classes) thin_out(files);
  return std::make_shared<ImageFolderCatalog>(std::move(classes), all.info().class_names,
                                              all.limits());
}

std::shared_ptr<const Catalog> open_unlabelled_images(Matches matches) {
  for (const std::string& folder : matches.folders) collect(folder, {}, matches.files);
  return std::make_shared<ImageFolderCatalog>(Classes{{"", std::move(matches.files)}},
                                              std::vector<std::string>(1), Limits());
}

void check_not_among_images(std::string_view what, const std::string& folder,
                            std::span<const std::string> patterns, const Catalog& data) {
  const auto is_remote = [](const DataFile& file) { return file.remote != nullptr; };
  if (data.info().encoding != Encoding::image || patterns.empty() ||
      std::ranges::any_of(data.files(), is_remote))
    return;
  const std::vector<std::string> named = expand_patterns(patterns).folders;
  std::set<std::string_view> folders(named.begin(), named.end());
  for (const DataFile& file : data.files())
    folders.insert(std::string_view(file.path).substr(0, file.path.rfind('/') + 1));
  std::error_code ignored;
  const fs::path place = fs::weakly_canonical(fs::absolute(folder), ignored);
  for (const std::string_view above : folders) {
    const fs::path real = fs::canonical(above.empty() ? "." : above, ignored);
    if (real.empty() || std::ranges::mismatch(real, place).in1 != real.end()) continue;
    throw ConfigError(fmt::format(
        "the {} {} lies among the images in {}, where folders are classes. Put it elsewhere.", what,
        folder, real.string()));
  }
}

}  // namespace stoker::detail
