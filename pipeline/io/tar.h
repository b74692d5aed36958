#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "stoker/pipeline/io/byte_reader.h"

namespace stoker::detail {

inline constexpr std::size_t tar_block = 512;

/// By its first header's checksum.
bool is_tar(std::string_view head);

struct TarMember {
  std::string name;
  /// Where the member's content starts in the archive.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  /// In nanoseconds since 1970.
  std::int64_t modified = 0;
  /// For a hard link, the earlier member that has its content.
  std::string linked;
};

/// Walks the files of a tar archive: V7, ustar, star, GNU with its long names, or pax. It passes
/// over folders, symbolic links and devices, and goes on into archives that were joined to it.
class TarReader {
 public:
  /// `in` is at the archive's start, or at what was once `end_of_member`.
  explicit TarReader(ByteReader& in)
      : in_(&in), header_at_(in.offset()), content_end_(in.offset()) {}

  /// Leaves the ByteReader at the member's content, of which the caller may read any part. Returns
  /// nothing at the end, having read the ByteReader to its own. Damage throws DataError with the
  /// problem alone, and a missing end CutShort.
  std::optional<TarMember> next();

  /// The offset of the last header that was read.
  std::uint64_t offset() const noexcept { return header_at_; }
  /// Where the headers of the member after the last one returned begin.
  std::uint64_t end_of_member() const noexcept {
    return (content_end_ + tar_block - 1) / tar_block * tar_block;
  }

 private:
  std::optional<std::string> next_header();
  bool pass_end_marker();
  void expect_content(std::uint64_t size, const std::string& name);
  std::string read_extension(std::uint64_t size);

  ByteReader* in_;
  std::uint64_t header_at_;
  std::uint64_t content_end_;
  bool ended_ = false;
};

}  // namespace stoker::detail
