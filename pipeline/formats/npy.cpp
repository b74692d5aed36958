#include "stoker/pipeline/formats/npy.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/formats/npy_images.h"
#include "stoker/pipeline/formats/npy_values.h"
#include "stoker/pipeline/formats/rows.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/formats/splits.h"
#include "stoker/pipeline/io/byte_reader.h"

namespace stoker::detail {
namespace {

struct NpyFile {
  NpyFile(const DataFile& file, const OpenOptions& options)
      : header(std::make_shared<NpyHeader>(
            in_file(file, [&] { return read_npy_header(file, options.limits); }))) {
    const Shape& shape = header->shape;
    const Shape row(shape.begin() + (shape.empty() ? 0 : 1), shape.end());
    if (element_count(row) == 0) {
      throw DataError({.file = file.path}, "an array of the shape " + stoker::to_string(shape) +
                                               " has no values in its rows");
    }
    for (const NpyMember& member : header->members) fields.push_back(npy_field(member, row));
    claimed = shape.empty() ? 1 : shape[0];
    rows = {file, compression_of(file), header->size, element_count(row) * header->item_size};
    if (header->fortran_order) {
      rows.gather = [of = header](auto all, std::uint64_t index) {
        return gather_npy_row(*of, all, index);
      };
    }
    rows.measure(claimed, options.limits, options.stop);
  }

  std::shared_ptr<const NpyHeader> header;
  std::vector<Field> fields;
  std::uint64_t claimed = 0;
  RowFile rows;
};

std::size_t bytes_of_fields(std::span<const Field> fields) {
  std::size_t bytes = 0;
  for (const Field& field : fields) bytes += element_count(field.shape) * size_of(field.dtype);
  return bytes;
}

std::string describe_fields(std::span<const Field> fields) {
  std::string text;
  for (const Field& field : fields) {
    text += fmt::format("{}{} {} {}", text.empty() ? "" : ", ", field.name,
                        stoker::to_string(field.dtype), stoker::to_string(field.shape));
  }
  return text;
}

std::optional<DataFile> npy_labels_of(const DataFile& file, const Partners& partners) {
  using Words = std::pair<std::string_view, std::string_view>;
  constexpr std::array pairs{Words{"images", "labels"}, Words{"image", "label"},
                             Words{"data", "labels"},   Words{"x", "y"},
                             Words{"X", "y"},           Words{"X", "Y"}};
  const std::string name(file_name(file));
  const auto is_letter = [&](std::size_t at) {
    return at < name.size() && std::isalpha(static_cast<unsigned char>(name[at])) != 0;
  };
  for (const auto& [values, labels] : pairs) {
    for (std::size_t at = 0; (at = name.find(values, at)) != std::string::npos; ++at) {
      if (is_letter(at - 1) || is_letter(at + values.size())) continue;
      auto found = partners.beside(file, std::string(name).replace(at, values.size(), labels));
      if (found) return found;
    }
  }
  return std::nullopt;
}

// They are held whole, since a cache and a worker need a label without its record.
Buffer all_labels(const NpyFile& labels, NpyFile& values) {
  const std::size_t each = bytes_of_fields(labels.fields);
  const std::string& path = labels.rows.file.path;
  if (labels.claimed != values.claimed || labels.fields.size() != 1) {
    throw DataError(
        {.file = path},
        fmt::format("by its name it has the labels of {}, which has {} rows, but it has "
                    "{} rows of {}",
                    values.rows.file.path, values.claimed, labels.claimed,
                    describe_fields(labels.fields)));
  }
  if (labels.rows.rows > (std::uint64_t{1} << 30U) / each) {
    throw ConfigError(path + " has over 1G of labels. Save both as one structured array.");
  }
  if (values.rows.problem.empty() && !labels.rows.problem.empty()) {
    values.rows.problem = fmt::format("its labels, {}: {}", path, labels.rows.problem);
    if (values.rows.gather) throw DataError({.file = path}, labels.rows.problem);
  }
  values.rows.rows = std::min(values.rows.rows, labels.rows.rows);

  const RowFile& rows = labels.rows;
  const Buffer stored(rows.rows * rows.row_size);
  std::byte* end = stored.data();
  rows.read([&](auto bytes) { end = std::ranges::copy(bytes, end).out; });
  Buffer converted(values.rows.rows * each);
  in_file(rows.file, [&] {
    for (std::uint64_t row = 0; row < values.rows.rows; ++row) {
      const Buffer items = rows.gather ? rows.gather(stored.span(), row)
                                       : stored.slice(row * rows.row_size, rows.row_size);
      convert_npy_items(*labels.header, items.span(), converted.data() + row * each);
    }
  });
  return converted;
}

bool holds_numbers(const NpyFile& file) {
  const std::vector<NpyMember>& members = file.header->members;
  return members.size() == 1 && members[0].kind != 'S' && members[0].kind != 'U' &&
         members[0].size * element_count(members[0].shape) == file.header->item_size;
}

// Stored items, as values of the one field's type.
Buffer values_in(const NpyHeader& header, DType dtype, std::span<const std::byte> items) {
  Buffer values(items.size() / header.members[0].size * size_of(dtype));
  convert_npy_items(header, items, values.data());
  return values;
}

// A megabyte of its values: from all over the file, or from the start of a stream.
Buffer sample_of_values(const NpyFile& file, const std::stop_token& stop) {
  constexpr std::uint64_t pieces = 16;
  const RowFile& rows = file.rows;
  const std::uint64_t item = file.header->item_size;
  const std::uint64_t items = rows.rows * rows.row_size / item;
  const std::uint64_t each = std::max<std::uint64_t>((std::uint64_t{64} << 10U) / item, 1);
  BufferPool pool;
  ByteReader in(File(rows.file, stop), rows.compression, pool);
  const std::uint64_t step = in.can_seek() ? std::max(items / pieces, each) : each;
  std::vector<std::byte> stored;
  for (std::uint64_t first = 0; first < std::min(items, pieces * step); first += step) {
    const std::size_t length = std::min(each, items - first) * item;
    if (!in.skip(rows.header_size + first * item - in.offset()) || !in.fill(length)) break;
    stored.insert(stored.end(), in.buffered().data(), in.buffered().data() + length);
  }
  return values_in(*file.header, file.fields[0].dtype, stored);
}

std::optional<PixelForm> pixel_form_in(const NpyFile& values, const std::stop_token& stop) {
  if (!holds_numbers(values) || values.header->members[0].kind == 'b') return std::nullopt;
  const Field& row = values.fields[0];
  std::optional<PixelForm> form = pixel_form_of(row);
  if (!form || row.dtype == DType::uint8) return form;
  try {
    return with_range_of(*form, row, sample_of_values(values, stop).span());
  } catch (const DataError&) {
    return std::nullopt;  // As arrays, the damage is reported in its turn.
  }
}

// Makes the rows labelled images, if that is what they are. `all` are the labels.
std::optional<DataInfo> as_labelled_images(NpyFile& values, const NpyFile& labels,
                                           const Buffer& all, const OpenOptions& options) {
  const Field& label = labels.fields[0];
  if (!holds_numbers(labels) || !pixel_form_of(values.fields[0])) return std::nullopt;
  std::optional<std::vector<std::int64_t>> classes = classes_in(label, all.span());
  const auto form = classes ? pixel_form_in(values, options.stop) : std::nullopt;
  if (!form) return std::nullopt;
  DataInfo info{.encoding = Encoding::pixels, .shape = form->shape};
  if (element_count(label.shape) > 1) info.classes = label.shape[0];
  values.rows.labels = std::move(*classes);
  values.rows.is_interpreted =
      !form->is_plain() || info.classes || labels.header->members[0].kind == 'f';
  if (form->is_plain()) return info;
  values.rows.convert = [header = values.header, form = *form](const Buffer& stored,
                                                               std::uint64_t /*row*/) {
    return form.to_pixels(
        (is_native(*header) ? stored : values_in(*header, form.dtype, stored.span())).span());
  };
  return info;
}

// What the file's records are, as a DataInfo with only its encoding, shape, classes and fields.
DataInfo make_records(NpyFile& values, const std::optional<NpyFile>& labels,
                      const OpenOptions& options) {
  const Buffer all = labels ? all_labels(*labels, values) : Buffer();
  if (labels && options.format != "arrays") {
    if (auto images = as_labelled_images(values, *labels, all, options)) return *images;
  }
  DataInfo info{.encoding = Encoding::arrays, .fields = values.fields};
  const std::size_t label_size = labels ? bytes_of_fields(labels->fields) : 0;
  if (labels) info.fields.push_back({"label", labels->fields[0].dtype, labels->fields[0].shape});
  if (!labels && is_native(*values.header)) return info;
  values.rows.convert = [header = values.header, all, label_size,
                         size = bytes_of_fields(info.fields)](const Buffer& stored,
                                                              std::uint64_t row) {
    Buffer record(size);
    std::ranges::copy(all.span().subspan(row * label_size, label_size),
                      convert_npy_items(*header, stored.span(), record.data()));
    return record;
  };
  return info;
}

std::string describe_records(const DataInfo& info) {
  return info.fields.empty() ? "labelled images of " + stoker::to_string(info.shape)
                             : describe_fields(info.fields);
}

}  // namespace

std::shared_ptr<const Catalog> open_npy(std::vector<DataFile> files, const OpenOptions& options) {
  files = files_of_split(std::move(files), options.split);
  const Partners partners(files);
  std::vector<std::optional<DataFile>> labels_of;
  std::unordered_set<std::string> are_labels;
  for (const DataFile& file : files) {
    if (labels_of.emplace_back(npy_labels_of(file, partners)))
      are_labels.insert(labels_of.back()->path);
  }

  DataInfo info;
  std::vector<RowFile> parts;
  std::vector<DataFile> label_files;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (are_labels.contains(files[i].path)) continue;
    NpyFile values(files[i], options);
    std::optional<NpyFile> labels;
    if (labels_of[i]) labels.emplace(label_files.emplace_back(*labels_of[i]), options);
    const DataInfo own = make_records(values, labels, options);
    if (parts.empty()) info = own;
    info.classes = std::max(info.classes, own.classes);
    if (describe_records(own) != describe_records(info)) {
      throw ConfigError(fmt::format(
          "the rows of one data set must be alike, but {} has {} and {} has {}. Name only some of "
          "the files{}.",
          parts[0].file.path, describe_records(info), files[i].path, describe_records(own),
          own.encoding == info.encoding ? "" : ", or take all as they are with --format=arrays"));
    }
    parts.push_back(std::move(values.rows));
  }
  info.format = "npy";
  if (info.encoding == Encoding::pixels) info = with_classes_beside(files[0], std::move(info));
  return std::make_shared<RowCatalog>(std::move(parts), label_files, std::move(info));
}

}  // namespace stoker::detail
