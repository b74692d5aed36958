#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "stoker/pipeline/input.h"

namespace stoker::detail {

/// How many records have each label.
using LabelCounts = std::map<std::int64_t, std::uint64_t>;

/// A warning if the shuffle of `options` would give batches of few classes, as it does for files
/// that are sorted by class. Otherwise nothing.
///
/// It compares the labels of the first records that would be delivered with those of `all`, or else
/// with those of about a second's reading. It decodes no image, and passes over bad data.
std::string poor_mixing(const InputOptions& options, const std::shared_ptr<const Catalog>& data,
                        const LabelCounts* all = nullptr);

/// For training, where the user has left the shuffle to Stoker: if the window would give such
/// batches, it makes the shuffle global, or else the window as large as the data's `records`.
/// Throws ConfigError if neither can be. A run that goes on from a `position` keeps the shuffle
/// that it had.
///
/// Only the first worker looks, and `broadcast` gives every worker that one's text.
void mix_sorted_classes(InputOptions& options, const std::shared_ptr<const Catalog>& data,
                        std::uint64_t records, std::string_view position,
                        const std::function<std::string(const std::string&)>& broadcast);

}  // namespace stoker::detail
