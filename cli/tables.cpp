#include "stoker/cli/tables.h"

#include <algorithm>
#include <sstream>

#include <fmt/format.h>

namespace stoker::cli {
namespace {

std::size_t letters_in(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0U) != 0x80; });
}

}  // namespace

std::string format_table(const std::vector<std::vector<std::string>>& rows,
                         std::size_t left_columns) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], letters_in(row[i]));
  }
  std::string table;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      table += i < left_columns ? fmt::format("  {:<{}}", row[i], widths[i])
                                : fmt::format("  {:>{}}", row[i], widths[i]);
    }
    table.erase(table.find_last_not_of(' ') + 1);
    table += '\n';
  }
  return table;
}

std::string stages_table(const Statistics& statistics) {
  const auto share = [&](double seconds) {
    return fmt::format("{:.0f}%", 100 * seconds / std::max(statistics.seconds, 1e-9));
  };
  std::vector<std::vector<std::string>> rows{
      {"stage", "at once", "elements", "busy", "no input", "no room", "queue fill"}};
  for (const StageStatistics& stage : combine_parts(statistics).stages) {
    rows.push_back({full_name(stage), std::to_string(stage.concurrency),
                    with_commas(stage.elements), share(stage.busy_seconds),
                    share(stage.input_wait_seconds), share(stage.output_wait_seconds),
                    fmt::format("{:.0f}%", 100 * stage.queue.mean_fill)});
  }
  return format_table(rows) + "  (100% busy is one thread all the time)\n";
}

void add_verdict(Report& report, const Verdict& verdict) {
  report.json["bottleneck"] = verdict.bottleneck;
  report.json["evidence"] = verdict.evidence;
  report.json["advice"] = verdict.advice;
  report.text += "\n" + wrapped(detail::finding_of(verdict)) + wrapped(verdict.advice);
}

std::string wrapped(const std::string& text, std::string_view indent) {
  constexpr std::size_t width = 80;
  std::string lines;
  std::string line;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (!line.empty() && line.size() + 1 + word.size() > width) {
      lines += line + "\n";
      line.clear();
    }
    line += line.empty() ? indent : " ";
    line += word;
  }
  return lines + line + "\n";
}

}  // namespace stoker::cli
