#include "stoker/pipeline/formats/cifar.h"

#include <algorithm>
#include <string>
#include <utility>

#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/formats/partners.h"
#include "stoker/pipeline/formats/rows.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

constexpr std::size_t cifar_plane = std::size_t{32} * 32;
constexpr std::size_t cifar_pixels = 3 * cifar_plane;
constexpr const char* fine_names = "fine_label_names.txt";

// The next three say how many bytes of labels begin each row, or 0 if they cannot tell.
std::size_t label_bytes_by_name(const DataFile& file) {
  const std::string name = lower_case(file_name(file));
  if (name.starts_with("data_batch_") || name.starts_with("test_batch.")) return 1;
  return Partners({}).beside(file, fine_names) ? 2 : 0;
}

std::size_t label_bytes_by_size(std::uint64_t size) {
  for (const std::size_t labels : {1, 2}) {
    if (size > 0 && size % (cifar_pixels + labels) == 0) return labels;
  }
  return 0;
}

// A stream may take a pass.
std::size_t cifar_label_bytes(const DataFile& file, const OpenOptions& options) {
  if (const std::size_t labels = label_bytes_by_name(file); labels != 0) return labels;
  RowFile bytes{.file = file, .compression = compression_of(file)};
  bytes.measure(std::nullopt, options.limits, options.stop);
  return label_bytes_by_size(bytes.rows);
}

// A file that is cut short goes by the others.
std::size_t common_label_bytes(std::span<const DataFile> files, const OpenOptions& options) {
  std::size_t common = 0;
  const DataFile* first = nullptr;
  for (const DataFile& file : files) {
    const std::size_t own = cifar_label_bytes(file, options);
    if (own == 0 || own == common) continue;
    if (first != nullptr) {
      throw ConfigError("one of " + first->path + " and " + file.path +
                        " is CIFAR-10's, and the other CIFAR-100's");
    }
    common = own;
    first = &file;
  }
  if (first != nullptr) return common;
  throw DataError({.file = files[0].path},
                  "it is cut short, or is not CIFAR's: its size is no multiple of 3073 bytes, as "
                  "in CIFAR-10, or of 3074, as in CIFAR-100");
}

Buffer interleaved(const Buffer& stored, std::uint64_t /*row*/) {
  const std::span<const std::byte> planes = stored.span().last(cifar_pixels);
  Buffer pixels(cifar_pixels);
  for (std::size_t i = 0; i < cifar_plane; ++i) {
    for (std::size_t channel = 0; channel < 3; ++channel) {
      pixels.data()[3 * i + channel] = planes[channel * cifar_plane + i];
    }
  }
  return pixels;
}

RowFile cifar_rows(const DataFile& file, std::size_t label_bytes, const OpenOptions& options) {
  RowFile rows{.file = file,
               .compression = compression_of(file),
               .row_size = label_bytes + cifar_pixels,
               .convert = interleaved};
  rows.measure(std::nullopt, options.limits, options.stop);
  std::uint64_t next = label_bytes - 1;
  rows.read([&](std::span<const std::byte> bytes) {
    check_not_stopped(options.stop);
    for (; next < bytes.size(); next += rows.row_size) {
      rows.labels.push_back(std::to_integer<std::int64_t>(bytes[next]));
    }
    next -= bytes.size();
  });
  return rows;
}

}  // namespace

bool suits_cifar(const DataFile& file, std::string_view head) {
  if (extension_when_unpacked(file) != ".bin" || head.size() < 2) return false;
  const auto below = [&](std::size_t at, unsigned limit) {
    return static_cast<unsigned char>(head[at]) < limit;
  };
  std::size_t labels = label_bytes_by_name(file);
  const bool size_is_unknown =
      !can_seek(file) || lower_case_extension(std::string(file_name(file))) != ".bin";
  if (labels == 0 && size_is_unknown) return below(0, 20);
  if (labels == 0) labels = label_bytes_by_size(file.size);
  return labels == 1 ? below(0, 10) : labels == 2 && below(0, 20) && below(1, 100);
}

std::shared_ptr<const Catalog> open_cifar(std::vector<DataFile> files, const OpenOptions& options) {
  const std::size_t label_bytes = common_label_bytes(files, options);
  DataInfo info{.format = "cifar", .encoding = Encoding::pixels, .shape = {32, 32, 3}};
  if (!files[0].remote) {
    info.class_names =
        class_names_beside(files[0].path, label_bytes == 1 ? "batches.meta.txt" : fine_names);
  }
  std::vector<RowFile> parts;
  parts.reserve(files.size());
  for (const DataFile& file : files) parts.push_back(cifar_rows(file, label_bytes, options));
  return std::make_shared<RowCatalog>(std::move(parts), std::span<const DataFile>(),
                                      std::move(info));
}

}  // namespace stoker::detail
