#include "stoker/pipeline/io/remote/http_headers.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string_view>

#include <fmt/format.h>

#include "stoker/pipeline/io/remote/curl_library.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

constexpr std::string_view header_name_letters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
constexpr std::string_view variable_letters =
    header_name_letters.substr(0, header_name_letters.find('-'));

[[noreturn]] void refuse_header(const std::string& problem) {
  throw ConfigError(fmt::format(
      "http_header {}. Write it as --http_header='Authorization: Bearer $HF_TOKEN', in single "
      "quotes so that the shell leaves the $ alone, and export that variable.",
      problem));
}

// Takes a variable's name off the front of `text`, which follows a `$`, and returns its value.
std::string_view take_variable(std::string_view& text) {
  const bool braced = text.starts_with('{');
  text.remove_prefix(braced ? 1 : 0);
  const std::string name(text.substr(0, text.find_first_not_of(variable_letters)));
  text.remove_prefix(name.size());
  if (name.empty() || (braced && !text.starts_with('}'))) {
    refuse_header("has a $ that no variable's name follows");
  }
  text.remove_prefix(braced ? 1 : 0);
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') {
    throw ConfigError(fmt::format(
        "http_header needs the environment variable {}, which is empty or not set. Export it.",
        name));
  }
  return value;
}

std::string expand_header(std::string_view text) {
  const std::size_t colon = text.find_first_not_of(header_name_letters);
  if (colon == 0 || colon == std::string_view::npos || text[colon] != ':') {
    refuse_header("does not begin with a header's name and a colon");
  }
  const std::string_view name = text.substr(0, colon);
  if (text.find('$') == std::string_view::npos) {
    refuse_header(fmt::format("{} does not take its value from an environment variable", name));
  }
  std::string header;
  for (std::size_t dollar = 0; (dollar = text.find('$')) != std::string_view::npos;) {
    header += text.substr(0, dollar);
    text.remove_prefix(dollar + 1);
    header += take_variable(text);
  }
  header += text;
  if (header.find_first_of("\r\n") == std::string::npos) return header;
  throw ConfigError(fmt::format(
      "the value of http_header {} has a line break in it. Remove that from the variable.", name));
}

std::string part_of_url(CURLU* url, CURLUPart part, unsigned flags = 0) {
  const CurlLibrary& curl = CurlLibrary::get();
  char* text = nullptr;
  curl.url_get(url, part, &text, flags);
  const std::unique_ptr<char, decltype(curl.free)> owner(text, curl.free);
  return text == nullptr ? "" : text;
}

std::string origin_of(CURLU* url) {
  return lower_case(fmt::format("{} {} {}", part_of_url(url, CURLUPART_SCHEME),
                                part_of_url(url, CURLUPART_HOST),
                                part_of_url(url, CURLUPART_PORT, CURLU_DEFAULT_PORT)));
}

}  // namespace

std::vector<std::string> expand_headers(std::span<const std::string> headers) {
  std::vector<std::string> expanded(headers.size());
  std::ranges::transform(headers, expanded.begin(), expand_header);
  return expanded;
}

Redirect resolve_redirect(const std::string& url, const std::string& location) {
  const CurlLibrary& curl = CurlLibrary::get();
  const std::unique_ptr<CURLU, decltype(curl.url_cleanup)> parsed(curl.url(), curl.url_cleanup);
  if (curl.url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return {location};
  const std::string origin = origin_of(parsed.get());
  if (curl.url_set(parsed.get(), CURLUPART_URL, location.c_str(), 0) != CURLUE_OK)
    return {location};
  return {part_of_url(parsed.get(), CURLUPART_URL), origin_of(parsed.get()) == origin};
}

}  // namespace stoker::detail
