#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "stoker/pipeline/input.h"
#include "stoker/trainer/classifier.h"

namespace stoker::detail {

/// `ClassifierOptions::label_map`, for data whose classes are not numbered as `trained`'s are. It
/// also sets the input's number of classes to suit.
///
/// Classes are matched by name. Where the model has no names, data that has some must have as many
/// classes as the model. Otherwise it throws ConfigError, which names `names_file` as the place for
/// the model's names.
std::vector<std::int64_t> match_classes(const Catalog& data, const ClassifierOptions& trained,
                                        std::string_view names_file, InputOptions& input);

}  // namespace stoker::detail
