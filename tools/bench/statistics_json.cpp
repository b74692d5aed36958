#include "stoker/tools/bench/statistics_json.h"

#include <algorithm>
#include <vector>

#include <nlohmann/json.hpp>

#include "stoker/pipeline/text/packing.h"

namespace stoker::detail {

using Json = nlohmann::ordered_json;

Json stages_json(const Statistics& statistics) {
  Json stages = Json::array();
  for (const StageStatistics& stage : statistics.stages) {
    stages.push_back({{"name", stage.name},
                      {"part", stage.part},
                      {"inputs", stage.inputs},
                      {"concurrency", stage.concurrency},
                      {"elements", stage.elements},
                      {"busy_seconds", stage.busy_seconds},
                      {"input_wait_seconds", stage.input_wait_seconds},
                      {"output_wait_seconds", stage.output_wait_seconds},
                      {"queue_capacity", stage.queue.capacity},
                      {"queue_fill", stage.queue.mean_fill}});
  }
  return stages;
}

Json tokens_json(const Statistics& statistics) {
  const text::TokenStatistics counts = text::token_statistics(statistics);
  const auto share = [](std::uint64_t part, std::uint64_t whole) {
    return static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(whole, 1));
  };
  std::vector<double> shares;
  shares.reserve(counts.tokens_of_sources.size());
  for (const std::uint64_t tokens : counts.tokens_of_sources)
    shares.push_back(share(tokens, counts.tokens));
  return {{"tokens", counts.tokens},
          {"padding", counts.padding},
          {"padding_share", share(counts.padding, counts.padding + counts.tokens)},
          {"documents", counts.documents},
          {"split_documents", counts.split_documents},
          {"source_shares", shares}};
}

std::string statistics_json(const Statistics& statistics,
                            std::span<const std::string> skipped_records) {
  Json json{{"seconds", statistics.seconds},
            {"consumer_wait_seconds", statistics.consumer_wait_seconds},
            {"delivered", statistics.delivered},
            {"skipped", statistics.skipped},
            {"skipped_records", std::vector(skipped_records.begin(), skipped_records.end())},
            {"threads", statistics.threads},
            {"memory_budget", statistics.memory_budget},
            {"peak_memory_bytes", statistics.peak_memory_bytes},
            {"stages", stages_json(statistics)}};
  if (counts_of(statistics).contains("padding")) json["tokens"] = tokens_json(statistics);
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stoker::detail
