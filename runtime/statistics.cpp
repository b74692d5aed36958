#include "stoker/runtime/statistics.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace stoker {
namespace {

void add_to(StageStatistics& sum, const StageStatistics& stage, std::size_t threads) {
  const auto average = [&](double& mean, double value) {
    mean += (value - mean) * static_cast<double>(stage.copies) / static_cast<double>(sum.copies);
  };
  sum.copies += stage.copies;
  sum.concurrency = std::max(
      {sum.concurrency, stage.concurrency, std::min(sum.concurrency + stage.concurrency, threads)});
  const bool has_limit = sum.max_concurrency != 0 && stage.max_concurrency != 0;
  sum.max_concurrency = has_limit ? sum.max_concurrency + stage.max_concurrency : 0;
  sum.elements += stage.elements;
  for (const auto& [name, count] : stage.counts) sum.counts[name] += count;
  sum.busy_seconds += stage.busy_seconds;
  sum.blocked_seconds += stage.blocked_seconds;
  average(sum.input_wait_seconds, stage.input_wait_seconds);
  average(sum.output_wait_seconds, stage.output_wait_seconds);
  sum.queue.size += stage.queue.size;
  sum.queue.capacity += stage.queue.capacity;
  sum.queue.bytes += stage.queue.bytes;
  average(sum.queue.mean_fill, stage.queue.mean_fill);
}

// Returns each stage's group. Stages of different parts are in one group if they have the same
// name, and as many stages of that name lead up to them. A stage outside the parts is alone.
std::vector<std::size_t> group_stages(const std::vector<StageStatistics>& stages) {
  std::vector<Counts> names_so_far(stages.size());
  std::map<std::pair<std::string, std::size_t>, std::size_t> known;
  std::vector<std::size_t> groups;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    Counts& counts = names_so_far[i];
    for (const std::size_t input : stages[i].inputs) {
      for (const auto& [name, count] : names_so_far.at(input))
        counts[name] = std::max(counts[name], count);
    }
    const std::pair key(stages[i].name, counts[stages[i].name]++);
    groups.push_back(stages[i].part.empty() ? i : known.try_emplace(key, i).first->second);
  }
  return groups;
}

// Appends a group to `order` after the groups that feed it. Parts whose stages come in opposite
// orders make a cycle, which is cut where it closes.
void append_in_order(std::size_t group, const std::map<std::size_t, std::set<std::size_t>>& feeders,
                     std::set<std::size_t>& visited, std::vector<std::size_t>& order) {
  if (!visited.insert(group).second) return;
  for (const std::size_t feeder : feeders.at(group))
    append_in_order(feeder, feeders, visited, order);
  order.push_back(group);
}

}  // namespace

Statistics combine_parts(Statistics statistics, std::size_t most_parts) {
  std::set<std::string> parts;
  for (const StageStatistics& stage : statistics.stages) {
    if (!stage.part.empty()) parts.insert(stage.part);
  }
  if (parts.size() <= most_parts) return statistics;

  std::vector<StageStatistics> stages = std::exchange(statistics.stages, {});
  const std::vector<std::size_t> groups = group_stages(stages);
  std::map<std::size_t, std::set<std::size_t>> feeders;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    std::set<std::size_t>& own = feeders[groups[i]];
    for (const std::size_t input : stages[i].inputs) own.insert(groups[input]);
    if (groups[i] != i) add_to(stages[groups[i]], stages[i], statistics.threads);
  }
  std::set<std::size_t> visited;
  std::vector<std::size_t> order;
  append_in_order(groups.back(), feeders, visited, order);

  std::map<std::size_t, std::size_t> rows;
  for (const std::size_t group : order) {
    StageStatistics& stage = statistics.stages.emplace_back(std::move(stages[group]));
    if (stage.copies > 1) stage.part = "all";
    stage.inputs.clear();
    for (const std::size_t feeder : feeders[group]) {
      if (const auto row = rows.find(feeder); row != rows.end())
        stage.inputs.push_back(row->second);
    }
    rows[group] = statistics.stages.size() - 1;
  }
  return statistics;
}

std::string full_name(const StageStatistics& stage) {
  return stage.copies > 1 ? stage.name + " (" + std::to_string(stage.copies) + " parts)"
                          : detail::stage_in_part(stage.name, stage.part);
}

Counts counts_of(const Statistics& statistics) {
  Counts sums;
  for (const StageStatistics& stage : statistics.stages) {
    for (const auto& [name, count] : stage.counts) sums[name] += count;
  }
  return sums;
}

Statistics statistics_between(const Statistics& earlier, const Statistics& later) {
  Statistics span = later;
  span.seconds -= earlier.seconds;
  span.consumer_wait_seconds -= earlier.consumer_wait_seconds;
  span.scheduler_seconds -= earlier.scheduler_seconds;
  span.delivered -= earlier.delivered;
  span.skipped -= earlier.skipped;
  for (std::size_t i = 0; i < std::min(earlier.stages.size(), span.stages.size()); ++i) {
    const StageStatistics& before = earlier.stages[i];
    StageStatistics& stage = span.stages[i];
    stage.elements -= before.elements;
    for (const auto& [name, count] : before.counts) stage.counts[name] -= count;
    stage.busy_seconds -= before.busy_seconds;
    stage.blocked_seconds -= before.blocked_seconds;
    stage.input_wait_seconds -= before.input_wait_seconds;
    stage.output_wait_seconds -= before.output_wait_seconds;
    const double filled =
        stage.queue.mean_fill * later.seconds - before.queue.mean_fill * earlier.seconds;
    if (span.seconds > 0) stage.queue.mean_fill = std::clamp(filled / span.seconds, 0.0, 1.0);
  }
  return span;
}

}  // namespace stoker
