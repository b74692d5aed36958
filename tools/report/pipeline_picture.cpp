#include "stoker/tools/report/pipeline_picture.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/io/text.h"
#include "stoker/tools/report/html.h"
#include "stoker/tools/wording.h"

namespace stoker::detail {
namespace {

struct StageMeans {
  std::uint64_t number = 0;
  std::string name;
  std::string part;  // Such as "part 2" or "40 parts". It is empty outside the parts of a mix.
  double busy = 0;
  std::optional<double> queue_fill;
};

// Each point stands for the steps since the one before. The first has the start-up in it.
std::optional<double> mean_of(const RunLog& log, const std::string& tag) {
  const auto found = log.curves.find(tag);
  if (found == log.curves.end()) return std::nullopt;
  const std::vector<CurvePoint>& curve = found->second;
  double sum = 0;
  double steps = 0;
  for (std::size_t i = 1; i < curve.size(); ++i) {
    const double since =
        static_cast<double>(curve[i].step) - static_cast<double>(curve[i - 1].step);
    sum += since * curve[i].value;
    steps += since;
  }
  return std::fmax(steps > 0 ? sum / steps : curve[0].value, 0);
}

// Takes apart what `full_name` has made.
std::pair<std::string, std::string> name_and_part(const std::string& full) {
  const std::size_t open = full.rfind(" (");
  if (open == std::string::npos || !full.ends_with(')')) return {full, ""};
  const std::string part = full.substr(open + 2, full.size() - open - 3);
  if (!part.starts_with("part ") && !part.ends_with(" parts")) return {full, ""};
  return {full.substr(0, open), part};
}

// A run that was resumed with other flags can have had other stages before.
std::vector<StageMeans> stages_in(const RunLog& log) {
  constexpr std::string_view prefix = "work/";
  std::vector<StageMeans> stages;
  const auto waits = log.curves.find("wait/input");
  if (waits == log.curves.end()) return stages;
  for (const auto& [tag, curve] : log.curves) {
    if (!tag.starts_with(prefix) || !tag.ends_with("/busy") ||
        curve.back().step != waits->second.back().step)
      continue;
    const std::string group = tag.substr(0, tag.rfind('/'));
    auto [name, part] = name_and_part(group.substr(group.find('_') + 1));
    stages.push_back({std::strtoull(tag.c_str() + prefix.size(), nullptr, 10), std::move(name),
                      std::move(part), *mean_of(log, tag), mean_of(log, group + "/queue_fill")});
  }
  std::ranges::sort(stages, {}, &StageMeans::number);
  return stages;
}

// None that the run has gone on from.
std::string text_in(const RunLog& log, const std::string& tag) {
  const bool is_current =
      log.texts.contains(tag) && log.texts.at(tag).step == log.curves.at("wait/input").back().step;
  return is_current ? std::string(detail::trim(log.texts.at(tag).bytes)) : "";
}

// A run that has not ended has no verdict, and is judged by its waits alone.
const StageMeans& bottleneck_of(const std::vector<StageMeans>& stages, const std::string& verdict,
                                double waited) {
  const bool is_fed = verdict.empty() ? waited < detail::small_wait
                                      : verdict == "model" || verdict == "device_copy";
  if (is_fed || stages.size() == 1) return stages.back();
  const bool blames_reading = verdict == "storage" || verdict == "decompression";
  return *std::ranges::max_element(
      stages.begin(), stages.end() - 1, {}, [&](const StageMeans& stage) {
        const bool reads = stage.name == "read" || stage.name == "fetch";
        return std::pair(verdict.empty() || reads == blames_reading, stage.busy);
      });
}

}  // namespace

std::string pipeline_picture(const RunLog& log) {
  const std::vector<StageMeans> stages = stages_in(log);
  if (stages.empty()) return "";
  const Verdict verdict{text_in(log, "verdict/bottleneck"), text_in(log, "verdict/evidence"),
                        text_in(log, "verdict/advice")};
  const double waited = *mean_of(log, "wait/input");
  const StageMeans& bottleneck = bottleneck_of(stages, verdict.bottleneck, waited);

  // Each part has a row, above that of the stages which it feeds.
  std::string html;
  const StageMeans* previous = nullptr;
  for (const StageMeans& stage : stages) {
    if (previous == nullptr || previous->part != stage.part) {
      html += previous == nullptr ? "" : "</ol>";
      html += stage.part.empty()
                  ? R"(<ol class="pipeline">)"
                  : fmt::format(R"(<ol class="pipeline part"><li class="of">{}</li>)",
                                escaped(stage.part));
    }
    previous = &stage;
    const bool limits = &stage == &bottleneck;
    html += fmt::format(R"(<li class="stage{}"><b>{}</b>{:.0f}% busy{}</li>)",
                        limits ? " bottleneck" : "", escaped(stage.name), 100 * stage.busy,
                        limits ? "<em>bottleneck</em>" : "");
    if (!stage.queue_fill) continue;
    html +=
        fmt::format(R"(<li class="queue"><i><i style="width:{0:.0f}%"></i></i>{0:.0f}% full</li>)",
                    100 * *stage.queue_fill);
  }
  const std::string words =
      verdict.bottleneck.empty()
          ? fmt::format("The model waited for input {:.0f}% of the time.", 100 * waited)
          : finding_of(verdict) + " " + verdict.advice;
  return fmt::format("{}</ol><p>{}</p>", html, escaped(words));
}

}  // namespace stoker::detail
