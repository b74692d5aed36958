#include "stoker/pipeline/formats/idx.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/partners.h"
#include "stoker/pipeline/formats/rows.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/byte_reader.h"

namespace stoker::detail {
namespace {

constexpr std::size_t most_idx_axes = 4;

// Two zeros, the type, the number of axes, and each axis as a big-endian 32-bit number.
Shape idx_shape(const DataFile& file) {
  return in_file(file, [&] {
    const std::string head = decompressed_head(file, 4 + 4 * most_idx_axes);
    if (!is_idx(head)) throw DataError("this is no IDX file of bytes, as the others are");
    Shape shape(static_cast<std::size_t>(head[3]));
    if (head.size() < 4 + 4 * shape.size()) throw DataError("the IDX header is cut short");
    for (std::size_t i = 0; i < 4 * shape.size(); ++i) {
      shape[i / 4] = shape[i / 4] * 256 + static_cast<unsigned char>(head[4 + i]);
    }
    std::uint64_t bytes = 1;
    for (const std::int64_t axis : shape) {
      if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(axis, 1), &bytes) ||
          bytes > std::uint64_t{1} << 46U) {
        throw DataError("the IDX header is corrupt: it claims the shape " +
                        stoker::to_string(shape));
      }
    }
    return shape;
  });
}

RowFile idx_rows(const DataFile& file, const Shape& shape, const OpenOptions& options) {
  RowFile rows{file, compression_of(file), 4 + 4 * shape.size(),
               element_count(std::span(shape).subspan(1))};
  rows.measure(shape[0], options.limits, options.stop);
  return rows;
}

// The other file of a pair, by MNIST's names.
DataFile idx_partner(const DataFile& file, bool of_images, const Partners& partners) {
  std::string name(file_name(file));
  const auto replace = [&](std::string_view images, std::string_view labels) {
    const std::size_t at = name.rfind(of_images ? images : labels);
    if (at != std::string::npos) name.replace(at, images.size(), of_images ? labels : images);
    return at != std::string::npos;
  };
  if (replace("images", "labels")) {
    if (!replace("idx3", "idx1") && of_images) replace("idx4", "idx1");
    if (std::optional<DataFile> partner = partners.beside(file, name)) return *partner;
  }
  throw DataError({.file = file.path},
                  fmt::format("its IDX file of {} is missing. The two are named like "
                              "train-images-idx3-ubyte and train-labels-idx1-ubyte.",
                              of_images ? "labels" : "images"));
}

// The shape of one image. `others` is empty, or the shape of the earlier files' images.
Shape idx_image_shape(const DataFile& file, const Shape& all, const Shape& others) {
  Shape shape(all.begin() + 1, all.end());
  if (shape.size() == 2) shape.push_back(1);
  const auto plausible = [](std::int64_t axis) { return axis > 0 && axis < 65536; };
  if (shape.size() == 3 && std::ranges::all_of(shape, plausible) &&
      (others.empty() || shape == others)) {
    return shape;
  }
  throw DataError({.file = file.path},
                  "an array of the shape " + stoker::to_string(all) +
                      " does not hold images, or not of the same size as the other files'");
}

void add_idx_labels(const DataFile& file, std::int64_t count, const OpenOptions& options,
                    RowFile& images) {
  const Shape shape = idx_shape(file);
  if (shape != Shape{count}) {
    throw DataError({.file = file.path},
                    fmt::format("it has labels of the shape {}, but {} has {} images",
                                stoker::to_string(shape), images.file.path, count));
  }
  const RowFile labels = idx_rows(file, shape, options);
  if (images.problem.empty() && !labels.problem.empty()) {
    images.problem = fmt::format("its labels, {}: {}", file.path, labels.problem);
  }
  images.rows = std::min(images.rows, labels.rows);
  labels.read([&](std::span<const std::byte> bytes) {
    for (const std::byte label :
         bytes.first(std::min(bytes.size(), images.rows - images.labels.size()))) {
      images.labels.push_back(std::to_integer<std::int64_t>(label));
    }
  });
}

}  // namespace

bool is_idx(std::string_view head) {
  return head.size() >= 4 && head.starts_with(std::string_view("\0\0\x08", 3)) && head[3] >= 1 &&
         std::cmp_less_equal(int{head[3]}, most_idx_axes);
}

std::shared_ptr<const Catalog> open_idx(std::vector<DataFile> files, const OpenOptions& options) {
  const std::vector<DataFile> named = files;
  const Partners partners(named);
  for (DataFile& file : files) {
    if (idx_shape(file).size() == 1) file = idx_partner(file, /*of_images=*/false, partners);
  }
  drop_compressed_copies(files);
  DataInfo info{.format = "idx", .encoding = Encoding::pixels};
  std::vector<RowFile> parts;
  std::vector<DataFile> labels;
  for (const DataFile& file : files) {
    const Shape shape = idx_shape(file);
    info.shape = idx_image_shape(file, shape, info.shape);
    labels.push_back(idx_partner(file, /*of_images=*/true, partners));
    parts.push_back(idx_rows(file, shape, options));
    add_idx_labels(labels.back(), shape[0], options, parts.back());
  }
  return std::make_shared<RowCatalog>(std::move(parts), labels, std::move(info));
}

}  // namespace stoker::detail
