#include "stoker/pipeline/formats/format.h"

#include <algorithm>
#include <array>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/formats/cifar.h"
#include "stoker/pipeline/formats/idx.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/lines.h"
#include "stoker/pipeline/formats/npy.h"
#include "stoker/pipeline/formats/npy_header.h"
#include "stoker/pipeline/formats/tfrecord.h"
#include "stoker/pipeline/formats/unknown.h"
#include "stoker/pipeline/formats/webdataset.h"
#include "stoker/pipeline/io/byte_reader.h"
#include "stoker/pipeline/io/tar.h"
#include "stoker/pipeline/lc0/chunk_catalog.h"
#include "stoker/pipeline/lc0/stored_record.h"

namespace stoker::detail {
namespace {

// Those that can be surest of themselves come first.
constexpr std::array formats{
    Format{"tfrecord", "TFRecords", is_tfrecord, open_tfrecords},
    Format{"webdataset", "WebDataset tars", is_tar, open_webdataset},
    Format{"npy", ".npy files", is_npy, open_npy},
    Format{"text", "lines of text", nullptr, open_lines, /*nests=*/false, suits_lines},
    Format{"image_folder", "images", is_image_file, nullptr},
    Format{"cifar", "CIFAR's binaries", nullptr, open_cifar, /*nests=*/false, suits_cifar},
    Format{"idx", "IDX files", is_idx, open_idx},
    Format{"lc0", "Lc0 chunks", lc0::detail::is_chunk, lc0::detail::open_chunks, /*nests=*/true},
    Format{"arrays", ".npy files", nullptr, open_npy},
};

constexpr std::size_t format_head = 512;

bool has_signature(const Format& format, std::string_view head) {
  return format.recognises != nullptr && format.recognises(head);
}

// Whether its first members are Lc0 chunks. It refuses the archives that need unpacking.
bool wraps_chunks(const DataFile& file, const std::stop_token& stop) {
  // A stream has to be read to get past a member.
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 20U;
  constexpr int most_members = 64;
  BufferPool pool;
  ByteReader in(File(file, stop), compression_of(file), pool);
  in.limit_expansion(Limits().max_expansion);
  const bool streamed = !in.can_seek() || file.remote;
  TarReader tar(in);
  bool chunks = false;
  bool cifar = false;
  try {
    for (int tried = 0;
         tried < most_members && !chunks && !cifar && tar.end_of_member() < most_bytes; ++tried) {
      const std::optional<TarMember> member = tar.next();
      if (!member) break;
      const std::string name = member->name.substr(member->name.rfind('/') + 1);
      cifar = member->name.starts_with("cifar-10") && member->size > most_bytes;
      chunks = streamed ? name.starts_with("training.") && name.ends_with(".gz")
                        : lc0::detail::is_chunk(decompressed_head(
                              File(file, member->offset, member->size), format_head));
    }
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): its reader reports it in order.
  }
  if (cifar) throw DataError("this is an archive of CIFAR. Unpack its binary version.");
  if (chunks && streamed) {
    throw DataError(
        "this is a compressed tar archive of Lc0 chunks, or a remote one. Put it on a disk, "
        "decompressed.");
  }
  return chunks;
}

}  // namespace

const Format& format_named(std::string_view word) {
  std::vector<std::string> words;
  for (const Format& format : formats) {
    if (format.word == word) return format;
    words.emplace_back(format.word);
  }
  throw_unknown_name("format", word, words);
}

std::string unpacked_head(const File& file) {
  return compression_of(file) == Compression::none ? file.head(format_head)
                                                   : decompressed_head(file, format_head);
}

const Format* format_of(const DataFile& file, const std::stop_token& stop) {
  check_not_stopped(stop);
  return in_file(file, [&]() -> const Format* {
    const std::string head = unpacked_head(File(file, stop));
    if (head.empty()) return nullptr;
    for (const Format& format : formats) {
      if (!has_signature(format, head) && (format.suits == nullptr || !format.suits(file, head)))
        continue;
      return format.recognises == is_tar && wraps_chunks(file, stop) ? &format_named("lc0")
                                                                     : &format;
    }
    throw DataError(why_unknown(file, head));
  });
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
