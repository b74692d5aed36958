#include "stoker/tools/doctor/built_with.h"

#include <array>
#include <cstdint>
#include <cstdio>

#include <fmt/format.h>
#include <gif_lib.h>
#include <isa-l.h>
#include <jpeglib.h>
#include <libdeflate.h>
#include <png.h>
#include <tiffvers.h>
#include <webp/decode.h>
#include <zstd.h>

#include "stoker/pipeline/image/kernels/targets.h"
#include "stoker/pipeline/io/arrow_module.h"
// After the choice of targets.
#include <hwy/targets.h>

namespace stoker::detail {
namespace {

std::string arrow_version() {
  try {
    return arrow_module("tables").version();
  } catch (const ConfigError&) {
    return "(missing)";
  }
}

}  // namespace

std::vector<std::pair<std::string, std::string>> codec_versions() {
#ifdef LIBJPEG_TURBO_VERSION_NUMBER
  constexpr int turbo = LIBJPEG_TURBO_VERSION_NUMBER;
  const std::pair jpeg("libjpeg-turbo", fmt::format("{}.{}.{}", turbo / 1'000'000,
                                                    turbo / 1000 % 1000, turbo % 1000));
#else
  const std::pair jpeg("libjpeg", std::to_string(JPEG_LIB_VERSION));
#endif
  const int webp = WebPGetDecoderVersion();
  return {jpeg,
          {"libpng", png_get_libpng_ver(nullptr)},
          {"libwebp", fmt::format("{}.{}.{}", webp / 65536, webp / 256 % 256, webp % 256)},
          {"giflib", fmt::format("{}.{}.{}", GIFLIB_MAJOR, GIFLIB_MINOR, GIFLIB_RELEASE)},
          {"libtiff", fmt::format("{}.{}.{}", TIFFLIB_MAJOR_VERSION, TIFFLIB_MINOR_VERSION,
                                  TIFFLIB_MICRO_VERSION)},
          {"zstd", ZSTD_versionString()},
          {"libdeflate", LIBDEFLATE_VERSION_STRING},
          {"ISA-L", fmt::format("{}.{}", ISAL_MAJOR_VERSION, ISAL_MINOR_VERSION)},
          {"Apache Arrow", arrow_version()}};
}

std::string vector_instructions() {
  constexpr std::array<std::pair<std::int64_t, const char*>, 4> best_first{
      {{HWY_AVX3, "AVX-512"}, {HWY_AVX2, "AVX2"}, {HWY_SSE4, "SSE4"}, {HWY_NEON, "NEON"}}};
  for (const auto& [target, name] : best_first) {
    if ((hwy::SupportedTargets() & HWY_TARGETS & target) != 0) return name;
  }
  return "none";
}

}  // namespace stoker::detail
