#include "stoker/pipeline/io/remote/curl_library.h"

#include <array>
#include <string>

#include <dlfcn.h>
#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::detail {

CurlLibrary::CurlLibrary(std::span<const char* const> names) {
  std::string problem;
  for (const char* name : names) {
    if (load(name)) return;
    const char* reason = dlerror();
    if (problem.empty()) problem = reason != nullptr ? reason : "it failed to start";
  }
  throw Error(fmt::format(
      "reading a URL needs libcurl 7.68 or later, which cannot be loaded ({}). Install it "
      "(libcurl4 "
      "on Debian and Ubuntu, libcurl on conda-forge), or name a command: 'pipe:wget -qO- URL'.",
      problem));
}

bool CurlLibrary::load(const char* name) {
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    return function != nullptr;
  };
  decltype(&curl_global_init) global_init = nullptr;
  return library != nullptr && find(global_init, "curl_global_init") &&
         find(easy_init, "curl_easy_init") && find(easy_cleanup, "curl_easy_cleanup") &&
         find(easy_setopt, "curl_easy_setopt") && find(easy_strerror, "curl_easy_strerror") &&
         find(multi_init, "curl_multi_init") && find(multi_cleanup, "curl_multi_cleanup") &&
         find(multi_add_handle, "curl_multi_add_handle") &&
         find(multi_remove_handle, "curl_multi_remove_handle") &&
         find(multi_perform, "curl_multi_perform") &&
         find(multi_info_read, "curl_multi_info_read") && find(multi_poll, "curl_multi_poll") &&
         find(multi_wakeup, "curl_multi_wakeup") && find(easy_getinfo, "curl_easy_getinfo") &&
         find(url, "curl_url") && find(url_cleanup, "curl_url_cleanup") &&
         find(url_set, "curl_url_set") && find(url_get, "curl_url_get") &&
         find(free, "curl_free") && find(getdate, "curl_getdate") &&
         global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

const CurlLibrary& CurlLibrary::get() {
  static const CurlLibrary library(
      std::array{STOKER_CURL_FOLDER "/libcurl.so.4", "libcurl.so.4", "libcurl-gnutls.so.4"});
  return library;
}

}  // namespace stoker::detail
