// How the parts of a mix appear in TensorBoard's graph and in the report's picture.

#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/tools/report/pipeline_picture.h"
#include "stoker/tools/summary/batches.h"

namespace stoker::testing {
namespace {

using ::testing::ElementsAre;

// A trainer's statistics, for a mix of parts that each have a `read` and a `shuffle`.
Statistics statistics_of_mix(std::size_t parts) {
  Statistics statistics{.seconds = 1, .threads = 2};
  std::vector<StageStatistics>& stages = statistics.stages;
  StageStatistics mix{.name = "mix"};
  for (std::size_t i = 0; i < parts; ++i) {
    stages.push_back({.name = "read", .part = std::to_string(i)});
    stages.push_back({.name = "shuffle", .inputs = {2 * i}, .part = std::to_string(i)});
    mix.inputs.push_back(2 * i + 1);
  }
  stages.push_back(mix);
  stages.push_back({.name = "clones", .inputs = {2 * parts}});
  return statistics;
}

// The labels and the stages' names of the picture, with a "/" at the end of each row.
std::string outline_of_picture(const Statistics& statistics) {
  RunLog log;
  log.curves["wait/input"] = {{1, 0}};
  for (const auto& [tag, value] : detail::stage_scalars(statistics)) log.curves[tag] = {{1, value}};
  const std::string html = detail::pipeline_picture(log);
  std::string outline;
  for (std::size_t at = html.find('<'); at != std::string::npos; at = html.find('<', at + 1)) {
    const std::size_t text = html.find('>', at) + 1;
    const std::string tag = html.substr(at, text - at);
    if (tag == "</ol>") outline += "/";
    if (tag == "<b>" || tag == R"(<li class="of">)")
      outline += "[" + html.substr(text, html.find('<', text) - text) + "]";
  }
  return outline;
}

TEST(Picture, HasARowForEachOfAFewParts) {
  EXPECT_EQ(outline_of_picture(statistics_of_mix(2)),
            "[part 0][read][shuffle]/[part 1][read][shuffle]/[mix][clones]/");
}

TEST(Picture, HasOneRowForAThousandParts) {
  EXPECT_EQ(outline_of_picture(statistics_of_mix(1000)),
            "[1000 parts][read][shuffle]/[mix][clones]/");
}

TEST(StageGraph, LeadsEachPartsLastQueueToTheMix) {
  const auto nodes = detail::stage_nodes(statistics_of_mix(2));
  const auto& mix = nodes.at(nodes.size() - 2);
  EXPECT_EQ(mix.name, "pipeline/5_mix");
  EXPECT_THAT(mix.inputs, ElementsAre("pipeline/2_shuffle (part 0)_queue",
                                      "pipeline/4_shuffle (part 1)_queue"));
}

}  // namespace
}  // namespace stoker::testing
