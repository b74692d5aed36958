#include "stoker/pipeline/io/arrow_module.h"

#include <filesystem>

#include <dlfcn.h>
#include <fmt/format.h>

namespace stoker::detail {
namespace {

struct LoadedModule {
  const ArrowModule* module = nullptr;
  std::string problem;
};

// It lies beside this library. Its symbols stay local, so a host may have an Arrow of its own.
LoadedModule load_arrow_module() {
  Dl_info here{};
  dladdr(reinterpret_cast<const void*>(&load_arrow_module), &here);
  const auto path = std::filesystem::path(here.dli_fname).replace_filename("libstoker_arrow.so");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return {.problem = dlerror()};
  return {
      reinterpret_cast<decltype(&stoker_arrow_module)>(dlsym(library, "stoker_arrow_module"))()};
}

}  // namespace

const ArrowModule& arrow_module(std::string_view what) {
  static const LoadedModule loaded = load_arrow_module();
  if (loaded.module != nullptr) return *loaded.module;
  throw ConfigError(fmt::format(
      "reading {} needs Stoker's module for Apache Arrow, which cannot be loaded ({}). Install "
      "libparquet from conda-forge, or pyarrow with pip, and build Stoker again. ./run build and "
      "pip install do that by themselves.",
      what, loaded.problem));
}

}  // namespace stoker::detail
