#include "stoker/pipeline/layout/label_tables/labelled_rows.h"

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/formats/tables/row.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {
namespace {

constexpr std::size_t rows_to_tell_by = 200;

// A row for each box is no row for each image.
bool has_boxes(const LoadedTable& table) {
  return std::ranges::any_of(table.columns(), [](const Field& column) {
    return has_word(column.name, "xmin") || has_word(column.name, "x_min") ||
           has_word(column.name, "bbox");
  });
}

// The options under which a table's rows name images, and the column that does. A CSV file whose
// first row names an image too has no header.
std::optional<std::pair<OpenOptions, std::size_t>> try_table(const DataFile& file,
                                                             const ImageIndex& index,
                                                             OpenOptions options) {
  std::exception_ptr problem;
  try {
    const LoadedTable start(file, options, rows_to_tell_by);
    const std::optional<std::size_t> column = index.column_of_names(start, options.image_field);
    if (!column || has_boxes(start)) return std::nullopt;
    if (options.tables.csv_header ||
        index.find(start.columns()[*column].name, file, SplitRole::none).empty())
      return std::pair(options, *column);
  } catch (const DataError&) {
    if (options.tables.csv_header) throw;
    problem = std::current_exception();
  }
  options.tables.csv_header = false;
  try {
    const LoadedTable start(file, options, rows_to_tell_by);
    const std::optional<std::size_t> column = index.column_of_names(start, options.image_field);
    if (!column) return std::nullopt;
    if (!index.find(start.text(0, *column), file, SplitRole::none).empty())
      return std::pair(options, *column);
  } catch (const DataError&) {
    if (!problem) throw;
  }
  if (problem) std::rethrow_exception(problem);
  return std::nullopt;
}

std::optional<std::string> separator_of(const std::list<NamingTable>& tables,
                                        const OpenOptions& options) {
  std::vector<std::string> cells;
  std::string column;
  for (const NamingTable& one : tables) {
    const Field* labels = find_field(one.table.columns(), one.columns.name());
    if (labels == nullptr || labels->dtype != DType::string || labels->shape.size() > 1) continue;
    column = labels->name;
    for (std::size_t row = 0; row < one.table.size(); ++row)
      std::ranges::move(one.columns.labels(row), std::back_inserter(cells));
  }
  return cells.empty() ? std::nullopt
                       : label_separator(cells, column, options.tables.label_separator);
}

// The fields are the first table's columns. Those that are called as Stoker's own are renamed.
ImageRows describe_rows(const NamingTable& first, const std::optional<LabelSpace>& space) {
  ImageRows described{first.table.columns()};
  for (std::size_t i = 0; i < described.fields.size(); ++i) {
    Field& field = described.fields[i];
    if (field.name == "image" || (space && field.name == "label")) field.name += "_as_written";
    field.role = field.dtype == DType::string ? FieldRole::text : FieldRole::none;
    if (space || i == first.names) described.minor_fields.push_back(field.name);
  }
  if (space) described.fields.push_back(space->field());
  described.fields.push_back({"image", DType::string, {Field::varies}, FieldRole::image});
  return described;
}

LabelledImage image_of_row(const NamingTable& one, std::size_t row, const ImageIndex& index,
                           std::span<const DataFile> images, const std::string& base) {
  LabelledImage image{&one, row, {}, one.columns.split(row), one.columns.labels(row)};
  if (image.role == SplitRole::none) image.role = one.role;
  const std::string name = one.table.text(row, one.names);
  const std::vector<std::size_t> found = index.find(name, one.table.file(), image.role);
  if (found.size() > 1) {
    throw ConfigError(fmt::format("'{}' in {} could be {} or {}. Give it its folder there.", name,
                                  one.table.file().path, images[found[0]].path,
                                  images[found[1]].path));
  }
  if (!found.empty()) image.image = found[0];
  if (image.role == SplitRole::none && image.image)
    image.role = role_of_folders(images[*image.image].path, base);
  return image;
}

void add_cells(const LabelledImage& one, const NamingTable& first, RowBuilder& row) {
  const Buffer& stored = one.table->table.row(one.row);
  if (one.table == &first) {
    row.add_row(stored.span());
    return;
  }
  RowCursor::Memory memory;
  for (RowCursor cells(stored.span()); cells.next();) {
    Cell cell = cells.cell(memory);
    const Field* same =
        find_field(first.table.columns(), one.table->table.columns()[cell.column].name);
    if (same == nullptr) continue;
    cell.column = static_cast<std::uint32_t>(same - first.table.columns().data());
    row.add(cell);
  }
}

}  // namespace

void add_if_naming(const DataFile& file, const ImageIndex& index, const std::string& base,
                   const OpenOptions& options, std::list<NamingTable>& tables) {
  const auto reading = try_table(file, index, options);
  if (!reading) return;
  NamingTable& added =
      tables.emplace_back(LoadedTable(file, reading->first), reading->second, options.label_field);
  added.role = splits_of_files({&file, 1})[0].role;
  if (added.role == SplitRole::none) added.role = role_of_folders(file.path, base);
}

std::vector<LabelledImage> labelled_images(const std::list<NamingTable>& tables,
                                           const ImageIndex& index,
                                           std::span<const DataFile> images,
                                           const std::string& base, const OpenOptions& options) {
  const std::optional<std::string> separator = separator_of(tables, options);
  std::vector<LabelledImage> all;
  for (const NamingTable& one : tables) {
    std::map<std::size_t, std::size_t> earlier;
    for (std::size_t row = 0; row < one.table.size(); ++row) {
      LabelledImage image = image_of_row(one, row, index, images, base);
      if (separator && image.labels.size() == 1 && !one.columns.name().empty())
        image.labels = split_labels(image.labels[0], *separator);

      // Several rows of one image give it several labels, or without labels several captions.
      const bool joins = image.image && !one.columns.name().empty();
      const std::size_t place =
          joins ? earlier.try_emplace(*image.image, all.size()).first->second : all.size();
      if (place == all.size()) {
        all.push_back(std::move(image));
        continue;
      }
      for (std::string& label : image.labels) {
        if (std::ranges::count(all[place].labels, label) == 0)
          all[place].labels.push_back(std::move(label));
      }
    }
  }
  return all;
}

std::shared_ptr<const Catalog> open_labelled(std::span<const LabelledImage> chosen,
                                             std::span<const LabelledImage> all,
                                             std::span<const DataFile> images,
                                             std::vector<std::string> known, const Limits& limits) {
  const NamingTable& first = *chosen.front().table;
  std::optional<LabelSpace> space;
  if (first.columns.has_labels()) {
    std::vector<std::vector<std::string>> training;
    std::vector<std::vector<std::string>> others;
    const NamingTable* leading = &first;
    for (const LabelledImage& one : all) {
      (is_held_out(one.role) ? others : training).push_back(one.labels);
      if (one.role == SplitRole::train && one.table->columns.has_labels()) leading = one.table;
    }
    if (known.empty()) known = leading->columns.marked_classes();
    space.emplace(training, others, std::move(known), first.columns.has_vectors());
  }

  ImageRows rows = describe_rows(first, space);
  const bool has_classes = space && space->kind() == LabelSpace::Kind::one_class;
  std::vector<DataFile> files;
  std::vector<std::int64_t> labels;
  RowBuilder row;
  for (const LabelledImage& one : chosen) {
    const LoadedTable& table = one.table->table;
    files.push_back(
        one.image ? images[*one.image]
                  : DataFile{folder_of(table.file()) + table.text(one.row, one.table->names)});
    labels.push_back(has_classes ? space->label(one.labels) : 0);
    add_cells(one, first, row);
    const std::vector<float> values =
        space && !has_classes ? space->values(one.labels) : std::vector<float>();
    const auto length = static_cast<std::uint32_t>(values.size());
    if (length > 0) {
      row.add({.column = static_cast<std::uint32_t>(rows.fields.size() - 2),
               .dtype = DType::float32,
               .rank = 1,
               .lengths = {&length, 1},
               .numbers = std::as_bytes(std::span(values))});
    }
    rows.rows.push_back(row.finish());
  }
  return open_images_of_table(std::move(files), std::move(labels),
                              space ? space->names() : std::vector<std::string>(), std::move(rows),
                              limits);
}

}  // namespace stoker::detail
