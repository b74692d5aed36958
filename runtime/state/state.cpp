#include "stoker/runtime/state/state.h"

#include <algorithm>
#include <charconv>

#include "stoker/runtime/error.h"
#include "stoker/runtime/random.h"

namespace stoker::detail {
namespace {

// Keeps any text on one line of ASCII: other bytes become %XX.
std::string escape(std::string_view text) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string escaped;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte >= ' ' && byte <= '~' && byte != '%') {
      escaped += letter;
    } else {
      escaped += {'%', digits[byte >> 4U], digits[byte & 15U]};
    }
  }
  return escaped;
}

std::uint64_t parse(std::string_view digits, int base = 10) {
  std::uint64_t value = 0;
  const char* end = std::to_address(digits.end());
  const auto result = std::from_chars(std::to_address(digits.begin()), end, value, base);
  StateReader::require(result.ec == std::errc() && result.ptr == end);
  return value;
}

std::string_view cut_at(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

std::string check_line(std::string_view body) {
  return "check " + std::to_string(stable_hash(body));
}

}  // namespace

std::uint64_t stable_hash(std::string_view bytes, std::uint64_t seed) {
  std::uint64_t hash = scatter(seed) ^ 0xCBF29CE484222325U;  // FNV-1a
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3U;
  return scatter(hash);
}

void StateWriter::section(std::string_view kind) {
  sections_.emplace_back();
  text("section", kind);
}

void StateWriter::setting(std::string_view key, std::string_view value) {
  text(key, value);
}

void StateWriter::numbers(std::string_view key, std::span<const std::uint64_t> values) {
  std::string& lines = sections_.back();
  lines += key;
  for (const std::uint64_t value : values) lines.append(" ").append(std::to_string(value));
  lines += '\n';
}

void StateWriter::text(std::string_view key, std::string_view value) {
  sections_.back().append(key).append(" ").append(escape(value)).append("\n");
}

std::string StateWriter::finish() const {
  std::string saved = std::string(state_magic) + " " + std::to_string(state_version) + "\n";
  for (std::size_t i = sections_.size(); i-- > 0;) saved += sections_[i];
  return saved + check_line(saved) + "\n";
}

StateReader::StateReader(std::string_view saved) : rest_(saved) {
  if (!saved.starts_with(state_magic))
    throw DataError("this is not a pipeline state that Stoker saved");
  version_ = number(state_magic);
  require(version_ > 0);
  if (version_ > state_version) {
    throw ConfigError("the saved state has version " + std::to_string(version_) +
                      ", and this release reads up to version " + std::to_string(state_version) +
                      ". Use a later release of Stoker.");
  }
  saved = saved.substr(0, saved.find_last_not_of('\n') + 1);
  const std::size_t last_line = saved.rfind('\n') + 1;
  require(saved.substr(last_line) == check_line(saved.substr(0, last_line)));
}

void StateReader::section(std::string_view kind) {
  if (const std::string found = text("section"); found != kind) {
    throw StateMismatch("the saved state is for another pipeline: it has the stage '" + found +
                        "' where this one has '" + std::string(kind) +
                        "'. Restore it with the data and the settings that saved it.");
  }
}

void StateReader::setting(std::string_view key, std::string_view value) {
  require_same(key, text(key), value);
}

void StateReader::require_same(std::string_view key, const std::string& saved,
                               std::string_view now) {
  if (saved == now) return;
  const std::string name(key);
  throw StateMismatch("the saved state is for other " +
                      std::string(key == "data" ? "data" : "order settings") + ": it has " + name +
                      "=" + saved + ", and this pipeline has " + name + "=" + std::string(now) +
                      ". Restore it with what it was saved with.");
}

std::uint64_t StateReader::number(std::string_view key, std::uint64_t most) {
  const std::uint64_t value = parse(value_of(key));
  require(value <= most);
  return value;
}

std::vector<std::uint64_t> StateReader::numbers(std::string_view key) {
  std::vector<std::uint64_t> values;
  for (std::string_view line = value_of(key); !line.empty();) {
    values.push_back(parse(cut_at(line, ' ')));
  }
  return values;
}

std::string StateReader::text(std::string_view key) {
  std::string plain;
  for (std::string_view line = value_of(key); !line.empty();) {
    const bool escaped = line.front() == '%';
    require(!escaped || line.size() >= 3);
    plain += escaped ? static_cast<char>(parse(line.substr(1, 2), 16)) : line.front();
    line.remove_prefix(escaped ? 3 : 1);
  }
  return plain;
}

void StateReader::require(bool sensible) {
  if (!sensible) throw DataError("the saved state is damaged or cut short. Use an earlier one.");
}

std::string_view StateReader::value_of(std::string_view key) {
  std::string_view line = cut_at(rest_, '\n');
  require(cut_at(line, ' ') == key);
  return line;
}

}  // namespace stoker::detail
