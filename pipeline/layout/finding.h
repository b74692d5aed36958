#pragma once

#include <memory>
#include <span>
#include <string>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/io/patterns.h"

// The one place that decides what paths hold, for every command and binding. It detects the format,
// finds the splits and chooses among them, gathers the files, and names the classes.

namespace stoker::detail {

/// Opens what `patterns` matched. Throws as `open_data` does.
std::shared_ptr<const Catalog> open_matches(std::span<const std::string> patterns, Matches matches,
                                            const OpenOptions& options);

/// The files, and the images at any depth in the folders, in that order and as one class.
std::shared_ptr<const Catalog> open_unlabelled_images(Matches matches);

}  // namespace stoker::detail
