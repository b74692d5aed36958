#include "stoker/pipeline/io/text.h"

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <system_error>

#include <fmt/format.h>
#include <simdjson.h>

#include "stoker/runtime/error.h"

namespace stoker::detail {

bool is_utf8(std::string_view text) {
  return simdjson::validate_utf8(text);
}

std::string read_text_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    const std::string reason = std::generic_category().message(file ? EISDIR : errno);
    throw ConfigError(fmt::format("cannot read {}: {}", path, reason));
  }
  return as_plain_text(std::string(std::istreambuf_iterator<char>(file), {}), path);
}

std::string as_plain_text(std::string text, const std::string& path) {
  if (!is_utf8(text) || text.find('\0') != std::string::npos) {
    throw ConfigError(fmt::format("{} is not text in UTF-8. Save it as UTF-8.", path));
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);

  std::string lines;
  char before = 0;
  for (const char letter : text) {
    if (letter != '\n' || before != '\r') lines += letter == '\r' ? '\n' : letter;
    before = letter;
  }
  return lines;
}

std::string_view trim(std::string_view text) {
  for (std::size_t before = SIZE_MAX; text.size() < before;) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\xc2\xa0"}) {
      while (text.starts_with(space)) text.remove_prefix(space.size());
      while (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

}  // namespace stoker::detail
