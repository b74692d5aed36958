#include <chrono>
#include <filesystem>
#include <map>
#include <set>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "stoker/runtime/combine.h"
#include "stoker/tools/trace/trace_file.h"
#include "stoker/tools/trace/trace_json.h"
#include "tests/runtime/numbers.h"
#include "tests/support/files.h"
#include "tests/support/waiting.h"

namespace stoker::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Optional;

std::vector<nlohmann::json> events_in(const std::string& file, const std::string& phase) {
  const nlohmann::json all = nlohmann::json::parse(file);
  std::vector<nlohmann::json> found;
  for (const nlohmann::json& event : all.at("traceEvents")) {
    if (event["ph"] == phase) found.push_back(event);
  }
  return found;
}

std::vector<std::string> span_names(const Trace& trace) {
  std::string file;
  write_trace(trace, [&](std::string_view piece) { file += piece; });
  std::vector<std::string> names;
  for (const nlohmann::json& span : events_in(file, "X")) names.push_back(span["name"]);
  return names;
}

Flow<Number> slow_numbers() {
  const auto nap = [](Number number, Context& /*context*/) {
    std::this_thread::sleep_for(200us);
    return number;
  };
  return mapped(number_files({.sizes = {50, 50}, .records_per_read = 5}), nap, {.name = "nap"});
}

TEST(Trace, HasEachStagesTasksNestedOnTheirThreadsAndTheQueuesDepths) {
  const TempDir dir;
  TraceFile file(dir / "deep/trace.json", {.duration = 1h});
  EXPECT_EQ(collect(slow_numbers(), {.threads = 4, .trace = file.trace()}),
            collect(slow_numbers()));
  EXPECT_EQ(file.finish(), std::nullopt);

  const std::string json = read_file(dir / "deep/trace.json");
  std::map<std::string, double> microseconds;
  std::map<int, std::vector<std::pair<double, double>>> rows;
  for (const nlohmann::json& span : events_in(json, "X")) {
    microseconds[span["name"]] += span["dur"].get<double>();
    rows[span["tid"]].emplace_back(span["ts"],
                                   span["ts"].get<double>() + span["dur"].get<double>());
  }
  EXPECT_GE(microseconds["nap"], 100 * 200);
  EXPECT_GT(microseconds["read"], 0);
  for (const auto& [row, spans] : rows) {
    for (const auto& span : spans) {
      EXPECT_TRUE(std::ranges::none_of(spans, [&](const auto& other) {
        return span.first < other.first && other.first < span.second - 1e-4 &&
               span.second + 1e-4 < other.second;
      }));
    }
  }
  EXPECT_THAT(events_in(json, "C").at(0)["name"], "queue after 1_read");
}

// Runs a concat of some parts, and returns the names of its events of one phase.
std::set<std::string> names_in_concat(std::size_t count, const std::string& phase) {
  std::vector<Flow<Number>> parts;
  parts.reserve(count);
  for (std::size_t i = 0; i < count; ++i) parts.push_back(number_files({{5}}));
  const auto trace = std::make_shared<Trace>(TraceOptions{.duration = 1h});
  collect(concat(std::move(parts)), {.trace = trace});
  std::string file;
  write_trace(*trace, [&](std::string_view piece) { file += piece; });
  std::set<std::string> names;
  for (const nlohmann::json& event : events_in(file, phase))
    names.insert(event["name"].get<std::string>());
  return names;
}

TEST(Trace, NamesThePartOfEachTask) {
  EXPECT_THAT(names_in_concat(2, "X"),
              ElementsAre("concat", "interleave (part 0)", "interleave (part 1)", "next",
                          "read (part 0)", "read (part 1)"));
}

TEST(Trace, SumsTheQueuesOfManyParts) {
  EXPECT_THAT(names_in_concat(20, "C"),
              ElementsAre("queue after 1_read (all parts)", "queue after 2_interleave (all parts)",
                          "queue after 3_concat"));
}

TEST(Trace, KeepsWhatTouchesItsWindowUpToItsLimit) {
  Trace trace({.start = 1h, .duration = 1h, .max_events = 3});
  trace.start_clock();
  const auto now = Trace::Clock::now();
  trace.add({"before", now, now + 59min});
  trace.add({"after", now + 121min, now + 122min});
  trace.add({"into", now + 59min, now + 61min});
  for (const char* name : {"\"quoted\\\n", "\xFF", "one too many"})
    trace.add({name, now + 70min, now + 71min});
  EXPECT_THAT(span_names(trace), ElementsAre("into", "\"quoted\\\n", "\uFFFD"));
}

TEST(TraceFile, ComesEarlyAndGainsASpanThatOutlastsItsWindow) {
  const TempDir dir;
  TraceFile file(dir / "trace.json", {.duration = 1ns});
  const auto began = Trace::Clock::now();
  file.trace()->start_clock();
  file.trace()->add({"short", began, Trace::Clock::now()});
  ASSERT_TRUE(eventually([&] { return std::filesystem::exists(dir / "trace.json"); }));
  EXPECT_EQ(events_in(read_file(dir / "trace.json"), "X").size(), 1);
  file.trace()->add({"long", began, Trace::Clock::now()});
  EXPECT_EQ(file.finish(), std::nullopt);
  EXPECT_EQ(events_in(read_file(dir / "trace.json"), "X").at(1)["name"], "long");
}

TEST(TraceFile, SaysWhyThereIsNoneAndLetsTheRunGoOn) {
  const TempDir dir;
  write_file(dir / "file", "");
  for (const auto& [path, start, reason] :
       {std::tuple{dir / "file/trace.json", 0h, "Not a directory"},
        {dir.path(), 0h, "it is a folder"},
        {dir / "late.json", 1h, "nothing happened in its window"}}) {
    TraceFile file(path, {.start = start});
    EXPECT_EQ(collect(slow_numbers(), {.trace = file.trace()}).size(), 100);
    EXPECT_THAT(file.finish(), Optional(HasSubstr(reason)));
  }
  EXPECT_FALSE(std::filesystem::exists(dir / "late.json"));
}

}  // namespace
}  // namespace stoker::testing
