#include "stoker/tools/convert/entries.h"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/formats/example.h"
#include "stoker/pipeline/formats/tfrecord.h"
#include "stoker/pipeline/io/tar.h"
#include "stoker/runtime/messages/utf8.h"

namespace stoker::detail::conversion {
namespace {

std::string tfrecord_entry(const PortableImage& image, std::int64_t label,
                           std::uint64_t /*number*/) {
  const std::string example = ExampleBuilder()
                                  .add_bytes("image/encoded", image.bytes)
                                  .add_bytes("image/format", image.extension)
                                  .add_int64("image/class/label", label)
                                  .add_int64("image/height", image.size.height)
                                  .add_int64("image/width", image.size.width)
                                  .serialize();
  return as_tfrecord(example);
}

// In the ustar dialect, with no owner and no time, which would differ between runs.
void append_member(std::string& tar, const std::string& name, std::string_view content) {
  if (content.size() >= std::uint64_t{1} << 33U) {
    throw DataError("the image has 8G or more, which is too much for a tar. Set image_size.");
  }
  std::string header(tar_block, '\0');
  const auto put = [&](std::size_t at, std::string_view text) {
    header.replace(at, text.size(), text);
  };
  put(0, name);
  put(100, "0000644");
  put(108, "0000000");
  put(116, "0000000");
  put(124, fmt::format("{:011o}", content.size()));
  put(136, "00000000000");
  put(148, "        ");
  put(156, "0");
  put(257, "ustar");
  put(263, "00");
  unsigned checksum = 0;
  for (const char byte : header) checksum += static_cast<unsigned char>(byte);
  put(148, fmt::format("{:06o}{}", checksum, '\0'));

  tar += header;
  tar += content;
  tar.append((tar_block - content.size() % tar_block) % tar_block, '\0');
}

std::string tar_entry(const PortableImage& image, std::int64_t label, std::uint64_t number) {
  std::string members;
  members.reserve(image.bytes.size() + 4 * tar_block);
  append_member(members, fmt::format("{:09}.{}", number, image.extension), image.bytes);
  append_member(members, fmt::format("{:09}.cls", number), std::to_string(label));
  return members;
}

constexpr std::array shard_formats{
    ShardFormat{.name = "tfrecord",
                .extension = ".tfrecord",
                .entry = tfrecord_entry,
                .framing = tfrecord_framing,
                .takes_zlib = true},
    ShardFormat{.name = "webdataset",
                .extension = ".tar",
                .entry = tar_entry,
                .closing_zeros = 2 * tar_block},
};

std::string on_one_line(const std::string& name) {
  // Python's `splitlines` also ends a line at each of these.
  constexpr std::array breaks{"\u0085", "\u2028", "\u2029"};
  const bool is_plain_text =
      as_utf8(name) == name && std::ranges::none_of(breaks, [&](const char* mark) {
        return name.find(mark) != std::string::npos;
      });
  std::string line;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool kept = byte < 0x80 ? byte >= ' ' && byte != 0x7F : is_plain_text;
    line += kept ? std::string(1, letter) : fmt::format("\\x{:02x}", byte);
  }
  return line;
}

}  // namespace

const ShardFormat& shard_format(std::string_view name) {
  std::vector<std::string> names;
  for (const ShardFormat& format : shard_formats) {
    if (format.name == name) return format;
    names.emplace_back(format.name);
  }
  throw_unknown_name("output_format", name, names);
}

std::string label_entries(std::span<const std::string> class_names) {
  std::string lines;
  for (std::size_t label = 0; label < class_names.size(); ++label) {
    lines += fmt::format("{}:{}\n", label, on_one_line(class_names[label]));
  }
  return lines;
}

}  // namespace stoker::detail::conversion
