#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "stoker/pipeline/verdict.h"

// How the tools and the commands write numbers and findings for people.

namespace stoker::detail {

/// Returns "1,281,167".
std::string with_commas(std::uint64_t number);
/// Returns "1 file" or "8 files".
std::string counted(std::uint64_t number, std::string_view noun);
/// Returns "40 seconds", "3 hours" or "12 days".
std::string duration_words(double seconds);
/// Writes four significant digits: "0.9239", "2,400" or "1e-05".
std::string metric_text(double value);
/// Returns "Limited by the model.", and then the evidence.
std::string finding_of(const Verdict& verdict);

}  // namespace stoker::detail
