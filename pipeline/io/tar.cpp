#include "stoker/pipeline/io/tar.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

constexpr std::uint64_t largest_number = std::uint64_t{1} << 62U;
constexpr std::uint64_t largest_extension = std::uint64_t{1} << 20U;
constexpr std::size_t magic_at = 257;

bool is_blank(std::string_view block) {
  return block.find_first_not_of('\0') == std::string_view::npos;
}

std::string_view up_to_nul(std::string_view field) {
  return field.substr(0, field.find('\0'));
}

std::optional<std::uint64_t> parse(std::string_view digits, int base) {
  const auto value = number_in<std::uint64_t>(digits, base);
  return value && *value <= largest_number ? value : std::nullopt;
}

// Octal, or GNU's big-endian bytes for what is too large for that.
std::optional<std::uint64_t> header_number(std::string_view field) {
  if (field[0] == '\x80') {
    std::uint64_t value = 0;
    for (const char byte : field.substr(1)) {
      if (value >= largest_number >> 8U) return std::nullopt;
      value = (value << 8U) | static_cast<unsigned char>(byte);
    }
    return value;
  }
  constexpr std::string_view padding(" \0", 2);
  field.remove_prefix(std::min(field.find_first_not_of(padding), field.size()));
  return field.empty() ? 0 : parse(field.substr(0, field.find_first_of(padding)), 8);
}

std::int64_t in_nanoseconds(std::optional<std::uint64_t> seconds) {
  constexpr std::uint64_t latest = 9'000'000'000;
  return static_cast<std::int64_t>(std::min(seconds.value_or(0), latest)) * 1'000'000'000;
}

std::string name_in(std::string_view header) {
  const std::string_view name = up_to_nul(header.substr(0, 100));
  // GNU's magic differs, and has other fields where the prefix would be.
  if (up_to_nul(header.substr(magic_at, 6)) != "ustar") return std::string(name);
  const bool star = up_to_nul(header.substr(508)) == "tar";
  const std::string_view prefix = up_to_nul(header.substr(345, star ? 131 : 155));
  return prefix.empty() ? std::string(name) : fmt::format("{}/{}", prefix, name);
}

// What earlier headers say of the next member.
struct Overrides {
  // Lines of "<length> <key>=<value>".
  void add_pax(std::string_view lines) {
    while (!up_to_nul(lines).empty()) {
      const std::size_t space = lines.find(' ');
      const std::uint64_t length = parse(lines.substr(0, space), 10).value_or(0);
      const std::size_t equals = lines.substr(0, length).find('=');
      if (length > lines.size() || equals == std::string_view::npos || equals < space ||
          lines[length - 1] != '\n') {
        throw DataError("a pax header of the tar archive is corrupt");
      }
      set(lines.substr(space + 1, equals - space - 1),
          lines.substr(equals + 1, length - equals - 2));
      lines.remove_prefix(length);
    }
  }

  void set(std::string_view key, std::string_view value) {
    if (value.empty()) return;
    if (key == "path") name = value;
    if (key == "linkpath") linked = value;
    if (key == "mtime") modified = in_nanoseconds(parse(value.substr(0, value.find('.')), 10));
    if (key.starts_with("GNU.sparse.")) sparse = true;
    if (key != "size") return;
    size = parse(value, 10);
    if (!size) throw DataError("a pax header of the tar archive has no valid size");
  }

  std::optional<std::string> name;
  std::optional<std::string> linked;
  std::optional<std::uint64_t> size;
  std::optional<std::int64_t> modified;
  bool sparse = false;
};

TarMember member_of(std::string_view header, std::uint64_t stated_size, const Overrides& given,
                    std::uint64_t offset) {
  const char type = header[156];
  const bool has_content = type < '1' || type > '6';
  TarMember member{given.name.value_or(name_in(header)), offset,
                   has_content ? given.size.value_or(stated_size) : 0,
                   given.modified.value_or(in_nanoseconds(header_number(header.substr(136, 12))))};
  if (type == 'S' || given.sparse) {
    throw DataError(fmt::format("'{}' is stored sparse. Unpack the archive.", member.name));
  }
  if (type == '1')
    member.linked = given.linked.value_or(std::string(up_to_nul(header.substr(157, 100))));
  return member;
}

}  // namespace

bool is_tar(std::string_view head) {
  if (head.size() < tar_block) return false;
  std::int64_t sum = 0;
  std::int64_t signed_sum = 0;  // As some old programs have it.
  for (std::size_t i = 0; i < tar_block; ++i) {
    const auto byte = static_cast<unsigned char>(i >= 148 && i < 156 ? ' ' : head[i]);
    sum += byte;
    signed_sum += byte < 128 ? byte : byte - 256;
  }
  const std::optional<std::uint64_t> stored = header_number(head.substr(148, 8));
  return stored && (std::cmp_equal(*stored, sum) || std::cmp_equal(*stored, signed_sum));
}

std::optional<TarMember> TarReader::next() {
  Overrides given;
  while (const std::optional<std::string> block = next_header()) {
    const std::string_view header = *block;
    const char type = header[156];
    const std::optional<std::uint64_t> stated = header_number(header.substr(124, 12));
    if (!stated) throw DataError("a header of the tar archive has no valid size");
    if (type == 'x' || type == 'X') {
      given.add_pax(read_extension(*stated));
    } else if (type == 'L' || type == 'K') {
      given.set(type == 'L' ? "path" : "linkpath", up_to_nul(read_extension(*stated)));
    } else if (type == 'g') {
      expect_content(*stated, "a pax header");
    } else {
      TarMember member = member_of(header, *stated, given, in_->offset());
      expect_content(member.size, "'" + member.name + "'");
      const bool is_file = type == '\0' || type == '0' || type == '1' || type == '7';
      if (is_file && !member.name.ends_with('/')) return member;
      given = {};
    }
  }
  return std::nullopt;
}

std::optional<std::string> TarReader::next_header() {
  if (ended_) return std::nullopt;
  header_at_ = end_of_member();
  if (!in_->skip(header_at_ - in_->offset())) throw CutShort("the tar archive is cut short");
  if (!in_->fill(tar_block)) throw CutShort("the tar archive is cut short: it has no end marker");
  ended_ = is_blank(in_->share(0, tar_block).text()) && !pass_end_marker();
  if (ended_) return std::nullopt;
  std::string header(in_->share(0, tar_block).text());
  if (!is_tar(header)) {
    throw DataError("a header of the tar archive is corrupt: it fails its checksum");
  }
  header_at_ = in_->offset();
  in_->consume(tar_block);
  return header;
}

// True if another archive follows. Other bytes may trail, such as a signature, but a header among
// them shows that the zeros were no end, and stand where a member was.
bool TarReader::pass_end_marker() {
  std::uint64_t blanks = 0;
  bool only_blanks = true;
  for (; in_->fill(tar_block, 64 * tar_block); in_->consume(tar_block)) {
    const Buffer block = in_->share(0, tar_block);
    if (is_blank(block.text())) {
      blanks += only_blanks ? 1 : 0;
      continue;
    }
    const bool is_header = is_tar(block.text());
    if (blanks < 2 || (is_header && !only_blanks)) {
      throw DataError("a header of the tar archive is corrupt: it is all zeros");
    }
    if (is_header) return true;
    only_blanks = false;
  }
  if (blanks < 2) throw CutShort("the tar archive is cut short in its end marker");
  const Buffer rest = in_->share(0, in_->buffered().size());
  if (rest.size() > magic_at && rest.text().substr(magic_at).starts_with("ustar")) {
    throw CutShort("the tar archive is cut short in a header");
  }
  return false;
}

void TarReader::expect_content(std::uint64_t size, const std::string& name) {
  content_end_ = in_->offset() + size;
  if (!in_->can_seek() || content_end_ <= in_->file_size()) return;
  throw CutShort(fmt::format("the tar archive is cut short in {} ({} of {} bytes)", name,
                             in_->file_size() - in_->offset(), size));
}

std::string TarReader::read_extension(std::uint64_t size) {
  if (size > largest_extension) {
    throw DataError(
        fmt::format("a header of the tar archive claims {} bytes, and the limit is 1M", size));
  }
  expect_content(size, "a header");
  if (!in_->fill(size)) throw CutShort("the tar archive is cut short in a header");
  return std::string(in_->share(0, size).text());
}

}  // namespace stoker::detail
