#pragma once

#include <string>
#include <string_view>

#include "stoker/pipeline/core/catalog.h"

// Telling data from what lies beside it, by name alone.

namespace stoker::detail {

/// What is never data: a README, a licence, labels.txt, and what macOS and Windows leave behind. So
/// is all that is hidden or in a hidden folder, so `path` must be relative, as in an archive.
bool is_clutter(std::string_view path);

/// Clutter, and the kinds of file that people keep beside their data: notes, scripts, indexes.
bool is_side_file(const DataFile& file);

/// To decide by. For a command it is a part of its text, so it must never be shown.
std::string_view file_name(const DataFile& file);

/// With its slash, or empty.
std::string folder_of(const DataFile& file);

/// ".txt" for "A.TXT.gz".
std::string extension_when_unpacked(const DataFile& file);

}  // namespace stoker::detail
