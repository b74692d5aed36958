#pragma once

#include <filesystem>

#include "stoker/pipeline/input.h"
#include "stoker/trainer/classifier.h"

// What lies beside another program's weights, and says how they are to be used.

namespace stoker::detail {

/// Fills in the input that `model`, the owner of these weights, was trained on. That is what a
/// config.json beside them says in timm's form, or else torchvision's recipe for such a model. Its
/// class names come from a labels.txt beside them, or else from that config.json.
///
/// Throws ConfigError for a model from Hugging Face's cache that lacks its config.json, for a file
/// that does not fit the weights, and for a setting that Stoker lacks and `given` does not replace.
void describe_pretrained(const std::filesystem::path& weights, const InputOptions& given,
                         ClassifierOptions& model);

}  // namespace stoker::detail
