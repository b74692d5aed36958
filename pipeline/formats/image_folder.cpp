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

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/formats/tables/row.h"
#include "stoker/pipeline/formats/tables/row_encoding.h"
#include "stoker/pipeline/io/file.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/runtime/random.h"
#include "stoker/runtime/sources.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

using ImagesByLabel = std::map<std::int64_t, std::vector<DataFile>>;

// Reads the records of image files. It views the catalog's labels and table.
struct ImageFiles {
  /// Without the files' bytes.
  Record begin(std::size_t index, bool reads_images) const {
    const DataFile& file = files[index];
    if (const std::string target = dead_link_target(file); !target.empty())
      throw DataError({.file = file.path}, "it is a link to " + target + ", which does not exist");
    if (!table->problems.empty() && !table->problems[index].empty())
      throw DataError({.file = file.path}, table->problems[index]);
    if (!reads_images) return {.bytes = table->rows[index], .label = labels[index]};
    if (!table->rows.empty() && file.size == 0) {
      throw DataError({.file = file.path},
                      fmt::format("the {} this image, which is missing or empty",
                                  table->problems.empty() ? "table names" : "annotations name"));
    }
    return {.label = labels[index], .unfetched = file.size};
  }

  void fetch(Record& record, std::size_t index, BufferPool* pool,
             const std::stop_token& stop) const {
    const DataFile& file = files[index];
    const DataFile* mask = table->masks.empty() ? nullptr : &table->masks[index];
    const std::uint64_t mask_size = mask != nullptr ? mask->size : 0;
    if (const std::uint64_t size = std::max(file.size, mask_size); size > largest)
      throw DataError(
          fmt::format("the file has {} bytes, above --max_record_size={}", size, largest));
    RowBuilder before_mask;
    RowBuilder before_image;
    if (!table->rows.empty()) {
      const auto last = static_cast<std::uint32_t>(table->fields.size() - 1);
      before_mask.add_row(table->rows[index].span());
      if (mask != nullptr) before_mask.begin_string(last - 1, mask_size);
      before_image.begin_string(last, file.size);
    }
    const std::size_t mask_start = before_mask.size();
    const std::size_t size =
        mask_start + mask_size + before_image.size() + std::exchange(record.unfetched, 0);
    record.bytes = pool != nullptr ? pool->acquire(size) : Buffer(size);
    before_mask.finish(record.bytes.data());
    before_image.finish(record.bytes.data() + mask_start + mask_size);
    if (mask_size > 0)
      in_file(*mask, [&] {
        File(*mask, stop).read(0, record.bytes.span().subspan(mask_start, mask_size));
      });
    File(file, stop).read(0, record.bytes.span().last(file.size));
  }

  std::span<const DataFile> files;
  std::span<const std::int64_t> labels;
  const ImageRows* table;
  std::uint64_t largest;
};

class ImageFolderSource final : public CatalogSource<IndexedSource<Record>> {
 public:
  ImageFolderSource(std::shared_ptr<const Catalog> catalog, const ImageFiles& images,
                    const FieldNames& fields)
      : CatalogSource(std::move(catalog)),
        images_(images),
        reads_images_(images.table->rows.empty() || !fields ||
                      std::ranges::count(*fields, "image") > 0 ||
                      (!images.table->masks.empty() && std::ranges::count(*fields, "mask") > 0)) {}

  std::size_t prepare(std::size_t budget) override {
    pool_.emplace(PoolOptions{.max_idle_bytes = std::min(budget / 32, std::size_t{64} << 20U)});
    return 0;
  }

  std::uint64_t size() const override { return images_.labels.size(); }
  Identity identify(std::uint64_t index) const override {
    return {.file = static_cast<std::uint32_t>(index)};
  }
  Record get(std::uint64_t index, const std::stop_token& /*stop*/) const override {
    return images_.begin(index, reads_images_);
  }

  void fetch(Record& record, const Identity& identity, const std::stop_token& stop) const {
    images_.fetch(record, identity.file, &*pool_, stop);
  }

 private:
  ImageFiles images_;
  bool reads_images_;
  mutable std::optional<BufferPool> pool_;
};

class ImageFolderCatalog final : public Catalog {
 public:
  /// There is a label for each file.
  ImageFolderCatalog(std::vector<DataFile> files, std::vector<std::int64_t> labels,
                     std::vector<std::string> names, const Limits& limits, ImageRows table = {})
      : limits_(limits), labels_(std::move(labels)), table_(std::move(table)) {
    files_ = std::move(files);
    info_ = {.format = table_.format,
             .encoding = Encoding::image,
             .class_names = std::move(names),
             .records = files_.size(),
             .holds_out_files = true};
    info_.classes = std::ssize(info_.class_names);
    if (!table_.fields.empty()) describe_table();
    assign_roles(info_);
    std::uint64_t stamp = 1;
    for (const std::int64_t label : labels_)
      stamp = Random{stamp, static_cast<std::uint64_t>(label)}.next();
    CatalogAccess::labels_stamp(*this) = stamp;
  }

  Location locate(const Identity& identity, std::uint64_t /*offset*/) const override {
    return {.file = files_.at(identity.file).path};
  }

  bool can_permute() const override { return true; }
  std::string_view compression(std::size_t /*file*/) const override { return "none"; }
  const Limits& limits() const noexcept { return limits_; }
  const std::vector<std::int64_t>& labels() const noexcept { return labels_; }
  const ImageRows& table() const noexcept { return table_; }

  ImageFiles images() const noexcept { return {files_, labels_, &table_, limits_.max_record_size}; }

  Records read(const ReadPlan& plan) const override {
    const auto source =
        std::make_shared<ImageFolderSource>(shared_from_this(), images(), plan.fields);
    SourceOptions options = plan.source;
    options.execution = Execution::compute;  // Only fetching touches the files.
    return {from_index(source, options), std::bind_front(&ImageFolderSource::fetch, source)};
  }

 private:
  void describe_table() {
    const bool has_classes = std::ranges::count(table_.fields, FieldRole::label, &Field::role) > 0;
    info_.encoding = has_classes ? row_with_label : Encoding::row;
    info_.fields = table_.fields;
    info_.minor_fields = table_.minor_fields;
    info_.is_table = true;
    info_.annotations = table_.annotations;
    if (!info_.class_names.empty()) return;
    info_.classes.reset();
    if (has_classes && !labels_.empty()) info_.classes = std::ranges::max(labels_) + 1;
  }

  Limits limits_;
  std::vector<std::int64_t> labels_;
  ImageRows table_;
};

}  // namespace

bool is_image_folder(const Catalog& data) {
  constexpr auto of_files =
      std::to_array<std::string_view>({"image_folder", "coco", "yolo", "voc", "masks", "images"});
  return data.info().holds_out_files && std::ranges::count(of_files, data.info().format) > 0;
}

bool has_image_name(const DataFile& file) {
  constexpr auto extensions = std::to_array<std::string_view>(
      {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff",
       ".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".avif"});
  return std::ranges::find(extensions, lower_case_extension(private_name(file))) !=
         extensions.end();
}

std::shared_ptr<const Catalog> open_images(ImagesByLabel by_label, std::vector<std::string> names,
                                           const Limits& limits) {
  std::vector<DataFile> files;
  std::vector<std::int64_t> labels;
  for (auto& [label, images] : by_label) {
    labels.insert(labels.end(), images.size(), label);
    std::ranges::move(std::exchange(images, {}), std::back_inserter(files));
  }
  return std::make_shared<ImageFolderCatalog>(std::move(files), std::move(labels), std::move(names),
                                              limits);
}

std::shared_ptr<const Catalog> open_images_of_table(std::vector<DataFile> files,
                                                    std::vector<std::int64_t> labels,
                                                    std::vector<std::string> names, ImageRows table,
                                                    const Limits& limits) {
  return std::make_shared<ImageFolderCatalog>(std::move(files), std::move(labels), std::move(names),
                                              limits, std::move(table));
}

Record image_record(const Catalog& images, std::size_t index) {
  const ImageFiles files = dynamic_cast<const ImageFolderCatalog&>(images).images();
  Record record = files.begin(index, /*reads_images=*/true);
  files.fetch(record, index, nullptr, {});
  return record;
}

std::span<const std::int64_t> labels_of_images(const Catalog& images) {
  return dynamic_cast<const ImageFolderCatalog&>(images).labels();
}

std::shared_ptr<const Catalog> with_other_labels(const Catalog& images,
                                                 std::span<const std::int64_t> labels) {
  const auto& all = dynamic_cast<const ImageFolderCatalog&>(images);
  if (!all.info().has(FieldRole::label)) {
    throw ConfigError(fmt::format(
        "the images of {} have several labels each, so all that they are mixed with must name the "
        "same classes in the same order.",
        all.name()));
  }
  std::vector<std::int64_t> own = all.labels();
  for (std::int64_t& label : own) label = label == no_label ? no_label : labels[label];
  return std::make_shared<ImageFolderCatalog>(std::vector(all.files().begin(), all.files().end()),
                                              std::move(own), all.info().class_names, all.limits(),
                                              all.table());
}

std::shared_ptr<const Catalog> with_fewer_images(
    const Catalog& images, const std::function<void(std::vector<DataFile>&)>& thin_out) {
  const auto& all = dynamic_cast<const ImageFolderCatalog&>(images);
  std::map<std::int64_t, std::vector<std::size_t>> by_label;
  for (std::size_t i = 0; i < all.files().size(); ++i) by_label[all.labels()[i]].push_back(i);
  std::vector<DataFile> files;
  std::vector<std::int64_t> labels;
  const ImageRows& whole = all.table();
  ImageRows table{whole.fields, whole.minor_fields, {}, whole.format, all.info().annotations};
  for (const auto& [label, indices] : by_label) {
    std::vector<DataFile> kept;
    for (const std::size_t i : indices) kept.push_back(all.files()[i]);
    thin_out(kept);
    // A table may have several rows for one image, which then stay together.
    std::set<std::string_view> paths;
    for (const DataFile& file : kept) paths.insert(file.path);
    for (const std::size_t i : indices) {
      if (!paths.contains(all.files()[i].path)) continue;
      files.push_back(all.files()[i]);
      labels.push_back(label);
      if (!whole.rows.empty()) table.rows.push_back(whole.rows[i]);
      if (!whole.masks.empty()) table.masks.push_back(whole.masks[i]);
      if (!whole.problems.empty()) table.problems.push_back(whole.problems[i]);
    }
  }
  auto fewer = open_images_of_table(std::move(files), std::move(labels), all.info().class_names,
                                    std::move(table), all.limits());
  CatalogAccess::info(*fewer).classes = all.info().classes;
  CatalogAccess::inherit(*fewer, images);
  return fewer;
}

void check_not_among_images(std::string_view what, const std::string& folder,
                            std::span<const std::string> patterns, const Catalog& data) {
  const auto is_remote = [](const DataFile& file) { return file.remote != nullptr; };
  if (!is_image_folder(data) || patterns.empty() || std::ranges::any_of(data.files(), is_remote))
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
