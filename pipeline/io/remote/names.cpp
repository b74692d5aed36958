#include "stoker/pipeline/io/remote/names.h"

#include <algorithm>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/io/file_system.h"
#include "stoker/pipeline/io/remote/command_text.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/state/state.h"

namespace stoker::detail {
namespace {

constexpr std::string_view after_scheme = "://";

// For what follows the scheme.
std::string_view host_and_path(std::string_view address) {
  std::string_view authority = address.substr(0, address.find_first_of("/?#"));
  const std::size_t colon = authority.find_last_of(":]@");
  // What is no port is the start of a password, with a slash or the like that was not escaped.
  if (colon != std::string_view::npos && authority[colon] == ':' &&
      authority.find_first_not_of("0123456789{},.", colon + 1) != std::string_view::npos) {
    authority = address;
  }
  address.remove_prefix(authority.rfind('@') + 1);
  return address.substr(0, address.find_first_of("?#"));
}

// The hash leaves out what a URL's signing changes, as the data's fingerprint does.
std::string command_label(std::string_view typed) {
  constexpr std::size_t digits = 12;
  const std::string_view text = typed.substr(command_prefix.size());
  const std::size_t mark = text.find('#');
  const bool is_label = mark != std::string_view::npos && text.size() == mark + 1 + digits &&
                        program_of(text.substr(0, mark)) == text.substr(0, mark) &&
                        number_in<std::uint64_t>(text.substr(mark + 1), 16);
  if (is_label) return std::string(typed);
  return fmt::format("{}{}#{:0{}x}", command_prefix, program_of(text),
                     stable_hash(without_url_secrets(typed)) >> (64 - 4 * digits), digits);
}

}  // namespace

bool is_url(std::string_view text) {
  const std::string start = lower_case(text.substr(0, 8));
  return start.starts_with("http://") || start == "https://";
}

std::string without_secrets(std::string_view text) {
  for (std::size_t at = 0; (at = text.find(command_prefix, at)) != std::string_view::npos; ++at) {
    if (at > 0 && text[at - 1] != ' ' && text[at - 1] != '=') continue;
    return without_url_secrets(text.substr(0, at)) + command_label(text.substr(at));
  }
  return without_url_secrets(text);
}

std::string without_url_secrets(std::string_view text) {
  const std::string_view ends_of_url = is_url(text) ? "" : " \t\r\n\"'";
  std::string shown;
  for (std::size_t at = 0; (at = text.find(after_scheme)) != std::string_view::npos;) {
    shown += text.substr(0, at + after_scheme.size());
    text.remove_prefix(at + after_scheme.size());
    const std::string_view address = text.substr(0, text.find_first_of(ends_of_url));
    shown += host_and_path(address);
    text.remove_prefix(address.size());
  }
  return shown += text;
}

std::string with_spaces_escaped(std::string_view url) {
  std::string escaped;
  for (const char letter : url) escaped += letter == ' ' ? "%20" : std::string(1, letter);
  return escaped;
}

const std::string& private_name(const DataFile& file) {
  const bool is_hidden = file.remote && !file.remote->facts().private_name.empty();
  return is_hidden ? file.remote->facts().private_name : file.path;
}

}  // namespace stoker::detail
