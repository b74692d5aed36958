#include "stoker/pipeline/formats/tables/columnar.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/annotations/usual_fields.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/formats/tables/hugging_face_features.h"
#include "stoker/pipeline/formats/tables/row_groups.h"
#include "stoker/pipeline/io/arrow_module.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

constexpr std::string_view parquet_name = "parquet";
constexpr const char* features_key = "huggingface";

class ColumnarCatalog final : public TableCatalog {
 public:
  ColumnarCatalog(std::vector<DataFile> files, std::string_view format, const OpenOptions& options)
      : TableCatalog(std::move(files), options.limits),
        is_parquet_(format == parquet_name),
        arrow_(&arrow_module(is_parquet_ ? "Parquet" : "Arrow's files")) {
    const std::unique_ptr<TableFile> first = first_sound_file(options.stop);
    time_types_ = first->time_types();
    description_ = first->metadata(features_key);
    HuggingFaceFeatures features =
        hugging_face_features(description_.empty() ? description_beside() : description_);
    describe(std::string(format), with_roles(first->columns(), features), options);
    class_field_ =
        info_.label_field.empty() ? usual_annotations(info_.fields).classes : info_.label_field;
    info_.class_names = class_names_ = std::move(features.class_names[class_field_]);
    if (!class_names_.empty()) info_.classes = std::ssize(class_names_);
    info_.records = count_quickly(options.stop);
    take_samples(options.stop);
  }

  std::unique_ptr<Reader<Record>> reader(const DataFile& file,
                                         TableReading& reading) const override {
    return row_group_reader(source(reading), file);
  }

 protected:
  decltype(Records::fetch) fetcher(TableReading& reading) const override {
    return row_group_fetcher(source(reading));
  }

 private:
  RowGroupSource source(TableReading& reading) const {
    return {this, &limits(), &reading,
            [this](const DataFile& file, const std::stop_token& stop) {
              std::unique_ptr<TableFile> table = open(file, stop);
              check_classes(*table);
              return table;
            },
            time_types_};
  }

  std::unique_ptr<TableFile> open(const DataFile& file, const std::stop_token& stop) const {
    if (!can_seek(file) || compression_of(File(file, stop)) != Compression::none) {
      throw DataError(
          "such a table is read in pieces, so it can neither be compressed as a whole, nor come "
          "from a command or a server without ranges. Store it as a plain file.");
    }
    return is_parquet_ ? arrow_->open_parquet(file, stop) : arrow_->open_ipc(file, stop);
  }

  // A damaged file is reported by its reader, in its turn.
  std::unique_ptr<TableFile> first_sound_file(const std::stop_token& stop) const {
    constexpr std::size_t most_tried = 16;
    std::exception_ptr problem;
    for (const DataFile& file : files().first(std::min(files().size(), most_tried))) {
      try {
        return in_file(file, [&] { return open(file, stop); });
      } catch (const DataError&) {
        if (!problem) problem = std::current_exception();
      }
    }
    std::rethrow_exception(problem);
  }

  // Early versions of `datasets` described the columns only there.
  std::string description_beside() const {
    const std::string path = folder_of(files_[0]) + "dataset_info.json";
    std::error_code absent;
    return !files_[0].remote && std::filesystem::exists(path, absent) ? read_text_file(path) : "";
  }

  Schema with_roles(Schema columns, const HuggingFaceFeatures& features) {
    for (Field& column : columns) {
      const auto type = features.types.find(column.name);
      const std::string_view name =
          type == features.types.end() ? "" : std::string_view(type->second);
      if (column.dtype == DType::string && column.role == FieldRole::none &&
          find_field(columns, column.name + ".path") != nullptr) {
        info_.minor_fields.push_back(column.name + ".path");
      }
      if (name == "Image" && column.shape.size() == 1) column.role = FieldRole::image;
      if (name == "ClassLabel" && column.shape.empty()) column.role = FieldRole::label;
    }
    return columns;
  }

  void check_classes(const TableFile& table) const {
    const std::string own = table.metadata(features_key);
    if (class_names_.empty() || own == description_) return;
    const std::vector<std::string> names = hugging_face_features(own).class_names[class_field_];
    if (names.empty() || names == class_names_) return;
    throw DataError(
        "its classes are not those of the data set's first file. Give each data set its own "
        "--data, and --data_weights, which joins the classes by name.");
  }

  // Each file's footer takes a read, and each of a stream's batches does.
  std::optional<std::uint64_t> count_quickly(const std::stop_token& stop) const {
    constexpr std::size_t most_files = 256;
    constexpr std::size_t most_batches = 20'000;
    if (files_.size() > most_files || files_[0].remote) return std::nullopt;
    std::uint64_t count = 0;
    std::size_t groups = 0;
    try {
      for (const DataFile& file : files_) {
        check_not_stopped(stop);
        const std::unique_ptr<TableFile> table = open(file, stop);
        for (std::size_t group = 0; const auto rows = table->rows_in(group); ++group) {
          count += *rows;
          if (!is_parquet_ && ++groups > most_batches) return std::nullopt;
        }
      }
    } catch (const DataError&) {
      return std::nullopt;
    }
    return count;
  }

  bool is_parquet_;
  const ArrowModule* arrow_;
  std::string description_;
  std::string class_field_;
  std::vector<std::string> class_names_;
  std::vector<std::string> time_types_;
};

}  // namespace

bool is_parquet(std::string_view head) {
  return head.starts_with("PAR1") && head.size() > 4 && static_cast<unsigned char>(head[4]) < ' ';
}

// A stream begins with a marker, the padded size of its schema, and where in that the root lies.
bool is_arrow_ipc(std::string_view head) {
  if (head.starts_with(std::string_view("ARROW1\0\0", 8))) return true;
  struct {
    std::uint32_t marker, size, root;
  } start{};
  if (head.size() < sizeof(start)) return false;
  std::memcpy(&start, head.data(), sizeof(start));
  return start.marker == UINT32_MAX && start.size % 8 == 0 && start.size < (1U << 28U) &&
         start.root % 4 == 0 && start.root >= 8 && start.root <= std::min(start.size, 64U);
}

std::shared_ptr<const Catalog> open_parquet(std::vector<DataFile> files,
                                            const OpenOptions& options) {
  return std::make_shared<ColumnarCatalog>(std::move(files), parquet_name, options);
}

std::shared_ptr<const Catalog> open_arrow_ipc(std::vector<DataFile> files,
                                              const OpenOptions& options) {
  return std::make_shared<ColumnarCatalog>(std::move(files), "arrow", options);
}

}  // namespace stoker::detail
