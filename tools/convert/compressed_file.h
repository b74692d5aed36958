#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/pipeline/io/compression.h"

namespace stoker::detail::conversion {

/// Throws ConfigError, with a suggestion.
Compression compression_named(std::string_view name);
/// ".gz", or nothing for a plain file.
std::string_view extension_of(Compression compression);

/// An AtomicFile that is compressed as it is written, in one stream with a checksum.
class CompressedFile {
 public:
  CompressedFile(const std::filesystem::path& path, Compression compression);

  void write(std::string_view bytes);
  void commit();

 private:
  void flush(bool last);

  AtomicFile file_;
  std::function<void(std::string_view bytes, bool last)> compress_;
  std::string pending_;
};

}  // namespace stoker::detail::conversion
