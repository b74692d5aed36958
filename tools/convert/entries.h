#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "stoker/tools/convert/transcode.h"

namespace stoker::detail::conversion {

/// A format in which a shard is its entries, in any order, and then some zeros.
struct ShardFormat {
  std::string_view name;
  std::string_view extension;
  /// No two entries have one `number`.
  std::string (*entry)(const PortableImage& image, std::int64_t label, std::uint64_t number);
  /// What an entry has beyond the length that an index gives it.
  std::size_t framing = 0;
  std::size_t closing_zeros = 0;
  bool takes_zlib = false;
};

/// Throws ConfigError, with a suggestion.
const ShardFormat& shard_format(std::string_view name);

/// The lines of labels.txt, in UTF-8. A byte that could break one is written as `\xNN`.
std::string label_entries(std::span<const std::string> class_names);

}  // namespace stoker::detail::conversion
