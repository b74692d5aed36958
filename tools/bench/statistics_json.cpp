#include "stoker/tools/bench/statistics_json.h"

#include <nlohmann/json.hpp>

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

std::string statistics_json(const Statistics& statistics,
                            std::span<const std::string> skipped_records) {
  const Json json{{"seconds", statistics.seconds},
                  {"consumer_wait_seconds", statistics.consumer_wait_seconds},
                  {"delivered", statistics.delivered},
                  {"skipped", statistics.skipped},
                  {"skipped_records", std::vector(skipped_records.begin(), skipped_records.end())},
                  {"threads", statistics.threads},
                  {"memory_budget", statistics.memory_budget},
                  {"peak_memory_bytes", statistics.peak_memory_bytes},
                  {"stages", stages_json(statistics)}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stoker::detail
