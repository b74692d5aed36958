#pragma once

#include <span>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "stoker/runtime/statistics.h"

namespace stoker::detail {

/// One object for each stage.
nlohmann::ordered_json stages_json(const Statistics& statistics);

/// `text::token_statistics`, with the shares that follow from them.
nlohmann::ordered_json tokens_json(const Statistics& statistics);

/// All of it as text, for other languages. `skipped_records` are the messages of the first skips.
std::string statistics_json(const Statistics& statistics,
                            std::span<const std::string> skipped_records);

}  // namespace stoker::detail
