#pragma once

#include <filesystem>

#include "stoker/trainer/checkpoint.h"

// A safetensors file is the length of a JSON header as eight bytes, that header, and the arrays'
// bytes without a gap. The header gives each array's type, shape and range of those bytes.

namespace stoker::detail {

/// The file appears whole or not at all, and the same arrays always give the same bytes.
void write_safetensors(const std::filesystem::path& path, const Arrays& arrays);

/// Trusts nothing in the file: it checks the whole header before it allocates for an array.
/// Throws Error with the path and what is wrong.
Arrays read_safetensors(const std::filesystem::path& path);

}  // namespace stoker::detail
