#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/cli/command.h"
#include "stoker/pipeline/verdict.h"
#include "stoker/runtime/statistics.h"
#include "stoker/tools/wording.h"

namespace stoker::cli {

using detail::counted;
using detail::duration_words;
using detail::with_commas;

/// Lines of aligned columns. The first `left_columns` are aligned left, and the others right.
std::string format_table(const std::vector<std::vector<std::string>>& rows,
                         std::size_t left_columns = 1);

/// Each stage's busy and waiting time, and its queue's fill.
std::string stages_table(const Statistics& statistics);

/// Adds the verdict to the end of both forms of a report.
void add_verdict(Report& report, const Verdict& verdict);

/// Breaks a paragraph into lines that fit a terminal.
std::string wrapped(const std::string& text, std::string_view indent = "");

}  // namespace stoker::cli
