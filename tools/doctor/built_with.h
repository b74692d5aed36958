#pragma once

#include <string>
#include <utility>
#include <vector>

namespace stoker::detail {

/// The name and the version of each library that decodes or inflates.
std::vector<std::pair<std::string, std::string>> codec_versions();

/// The instructions that the image kernels use here: "AVX-512", "AVX2", "SSE4", "NEON" or "none".
std::string vector_instructions();

}  // namespace stoker::detail
