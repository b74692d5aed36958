#include "stoker/pipeline/formats/table.h"

#include <algorithm>
#include <array>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/formats/cifar.h"
#include "stoker/pipeline/formats/idx.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/lines.h"
#include "stoker/pipeline/formats/npy.h"
#include "stoker/pipeline/formats/npy_header.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/formats/tables/columnar.h"
#include "stoker/pipeline/formats/tables/csv.h"
#include "stoker/pipeline/formats/tables/json_lines.h"
#include "stoker/pipeline/formats/tfrecord.h"
#include "stoker/pipeline/formats/unknown.h"
#include "stoker/pipeline/formats/webdataset.h"
#include "stoker/pipeline/io/byte_reader.h"
#include "stoker/pipeline/io/tar.h"

namespace stoker::detail {
namespace {

// The formats with the most certain tests come first. Images are opened with their classes.
constexpr std::array formats{
    Format{"tfrecord", "TFRecords", is_tfrecord, open_tfrecords},
    Format{"webdataset", "WebDataset tars", is_tar, open_webdataset},
    Format{"npy", ".npy files", is_npy, open_npy},
    Format{"parquet", "Parquet files", is_parquet, open_parquet},
    Format{"arrow", "Arrow's files", is_arrow_ipc, open_arrow_ipc},
    // It stands for the next two as well, until the layout has chosen among the three.
    Format{"text", "lines of text", nullptr, open_lines, suits_lines},
    Format{"jsonl", "JSON Lines", nullptr, open_json_lines, suits_json_lines},
    Format{"csv", "CSV files", nullptr, open_csv},
    Format{"image_folder", "images", is_image_file, nullptr},
    Format{"cifar", "CIFAR's binaries", nullptr, open_cifar, suits_cifar},
    Format{"idx", "IDX files", is_idx, open_idx},
    Format{"arrays", ".npy files", nullptr, open_npy},
};

constexpr std::size_t format_head = 512;

bool has_signature(const Format& format, std::string_view head) {
  return format.recognises != nullptr && format.recognises(head);
}

bool is_suited(const Format& format, const DataFile& file, std::string_view head) {
  return format.suits != nullptr && format.suits(file, head);
}

bool is_archive_of_cifar(const DataFile& file, const std::stop_token& stop) {
  return has_early_member(file, stop, [](const TarMember& member) {
    return member.name.starts_with("cifar-10") && member.size > std::uint64_t{1} << 20U;
  });
}

const Format* format_of_archive(const DataFile& file, const Format* usual,
                                const OpenOptions& options) {
  for (const Format* format : options.formats) {
    if (format->nests() && format->fills_archive(file, options.stop)) return format;
  }
  if (is_archive_of_cifar(file, options.stop))
    throw DataError("this is an archive of CIFAR. Unpack its binary version.");
  return usual;
}

}  // namespace

const Format& format_named(std::string_view name, std::span<const Format* const> others) {
  std::vector all(others.begin(), others.end());
  for (const Format& format : formats) all.push_back(&format);
  std::vector<std::string> names;
  for (const Format* format : all) {
    if (format->name == name) return *format;
    names.emplace_back(format->name);
  }
  names.insert(names.end(), {"coco", "yolo", "voc", "masks", "images"});  // These are layouts.
  throw_unknown_name("format", name, names);
}

std::string unpacked_head(const File& file) {
  return compression_of(file) == Compression::none ? file.head(format_head)
                                                   : decompressed_head(file, format_head);
}

const Format* format_of(const DataFile& file, const OpenOptions& options) {
  check_not_stopped(options.stop);
  return in_file(file, [&]() -> const Format* {
    const std::string head = unpacked_head(File(file, options.stop));
    if (head.empty()) return nullptr;
    for (const Format* format : options.formats) {
      if (is_suited(*format, file, head)) return format;
    }
    for (const Format& format : formats) {
      if (!has_signature(format, head) && !is_suited(format, file, head)) continue;
      return format.recognises == is_tar ? format_of_archive(file, &format, options) : &format;
    }
    for (const Format* format : options.formats) {
      if (has_signature(*format, head)) return format;
    }
    throw DataError(why_unknown(file, head));
  });
}

bool has_data_signature(const DataFile& file, const OpenOptions& options) {
  check_not_stopped(options.stop);
  try {
    const std::string head = unpacked_head(File(file, options.stop));
    return is_tfrecord(head) || is_tar(head) || is_npy(head) || is_idx(head) ||
           std::ranges::any_of(options.formats,
                               [&](const Format* own) { return is_suited(*own, file, head); });
  } catch (const DataError&) {
    return false;
  }
}

bool has_early_member(const DataFile& tar, const std::stop_token& stop,
                      const std::function<bool(const TarMember&)>& wanted) {
  // A stream has to be read to get past a member.
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 20U;
  constexpr int most_members = 64;
  BufferPool pool;
  ByteReader in(File(tar, stop), compression_of(tar), pool);
  in.limit_expansion(Limits().max_expansion);
  TarReader members(in);
  try {
    for (int tried = 0; tried < most_members && members.end_of_member() < most_bytes; ++tried) {
      const std::optional<TarMember> member = members.next();
      if (!member) break;
      if (wanted(*member)) return true;
    }
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): its reader reports it in order.
  }
  return false;
}

Compression compression_of(const File& file) {
  const std::string head = file.head(format_head);
  const auto is_plain = [&](const Format& format) { return has_signature(format, head); };
  if (std::ranges::any_of(formats, is_plain)) return Compression::none;
  const Compression compression = detect_compression(head);
  // Two letters, or CIFAR's label 8 and a pixel, can look like the start of a zlib stream. A real
  // one has a control character before long, and nearly always begins with x and no ASCII.
  const auto is_letter = [](unsigned char byte) { return byte >= '\t'; };
  const auto is_text = [&] {
    const bool as_usual = head[0] == 'x' && static_cast<unsigned char>(head[1]) >= 0x80;
    return std::ranges::all_of(head, is_letter) && (!as_usual || head.size() == format_head);
  };
  const bool by_chance = compression == Compression::zlib && (head[0] == 8 || is_text());
  return by_chance ? Compression::none : compression;
}

Compression compression_of(const DataFile& file) {
  try {
    return compression_of(File(file));
  } catch (const DataError&) {
    return Compression::none;
  }
}

SourceOptions suited_to(const Catalog& catalog, SourceOptions options) {
  const auto is_remote = [](const DataFile& file) { return file.remote != nullptr; };
  if (std::ranges::any_of(catalog.files(), is_remote)) options.execution = Execution::blocking;
  return options;
}

}  // namespace stoker::detail

std::string_view stoker::Catalog::compression(std::size_t file) const {
  if (files_[file].size == 0 && !files_[file].remote) return "";
  return to_string(detail::compression_of(files_[file]));
}
