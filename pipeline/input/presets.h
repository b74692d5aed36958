#pragma once

#include <memory>
#include <span>
#include <string>

#include "stoker/pipeline/core/data_traits.h"
#include "stoker/pipeline/formats/format.h"
#include "stoker/pipeline/input.h"

namespace stoker::detail {

/// A format that pipeline/formats/ does not know, with what the standard pipeline does for it. The
/// format itself is registered just as a user's is.
struct FormatPreset {
  const Format& (*format)();
  /// These decide which options apply to it.
  Traits traits;
  /// What a refusal calls its samples.
  std::string_view description;
  /// Fills in the choices that `options` leave open, and gives the part of the data that they ask
  /// for. Throws ConfigError.
  std::shared_ptr<const Catalog> (*choose)(InputOptions& options, const Catalog& data);
  /// The same part with none of its records sampled away, for counting them.
  std::shared_ptr<const Catalog> (*unsampled)(InputOptions options, const Catalog& data);
  /// Whether the resolved options give each epoch a length of its own.
  bool (*epochs_differ)(const InputOptions& resolved);
  /// For a command's first line, such as "keeping one record in 32".
  std::string (*words)(const InputOptions& resolved);
  /// For a verdict that its reading is the bottleneck.
  std::string (*reading_advice)(const InputOptions& resolved);
};

std::span<const FormatPreset* const> format_presets();

/// Null for a format that has none.
const FormatPreset* preset_for(const DataInfo& data);

}  // namespace stoker::detail
