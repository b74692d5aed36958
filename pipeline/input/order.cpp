#include "stoker/pipeline/input/order.h"

#include <algorithm>
#include <utility>

#include "stoker/pipeline/dataset/mixture.h"
#include "stoker/pipeline/input/holdout.h"
#include "stoker/pipeline/input/sampling.h"

namespace stoker::detail {
namespace {

Dataset records_in_order(const std::shared_ptr<const Catalog>& data, const InputOptions& chosen,
                         std::uint64_t num_epochs, const InputOptions& given) {
  Dataset records(data, {.num_epochs = num_epochs,
                         .interleave = chosen.interleave,
                         .num_readers = chosen.num_readers});
  if (chosen.shard == Shard::files) {
    records = std::move(records).shard_files(chosen.worker_replicas, chosen.task);
  }
  if (const auto sampler = sampler_of(chosen, *data)) {
    records = std::move(records).sample(sampler, std::nullopt, chosen.stop);
  } else if (*chosen.shuffle && chosen.global_shuffle) {
    records = std::move(records).shuffle_globally(std::nullopt, chosen.stop);
  } else if (*chosen.shuffle) {
    records = std::move(records).shuffle({.capacity = *chosen.common_queue_capacity,
                                          .min_after_dequeue = *chosen.common_queue_min,
                                          .min_follows_state = !given.common_queue_min});
  } else if (given.common_queue_capacity) {
    records = std::move(records).prefetch(*given.common_queue_capacity);
  }
  // After the shuffle, which could not permute an indexed source through a filter.
  if (auto stages = detail::side_filter(*data, chosen)) {
    records = detail::select(std::move(records), std::move(stages));
  }
  return records;
}

Dataset mixed_records(const Catalog& data, const InputOptions& chosen, const InputOptions& given) {
  const auto* mixture = dynamic_cast<const detail::Mixture*>(&data);
  if (mixture == nullptr || mixture->parts().size() != chosen.data_weights.size()) {
    throw ConfigError("data_weights needs the catalog that find_data gives for the same options");
  }
  const std::uint64_t epochs = *chosen.num_epochs;
  std::vector<WeightedDataset> parts;
  for (const std::shared_ptr<const Catalog>& part : mixture->parts()) {
    parts.push_back({records_in_order(part, chosen, chosen.is_training ? endless : epochs, given),
                     chosen.data_weights[parts.size()]});
  }
  if (!chosen.is_training || epochs == endless) return mix_by_weight(std::move(parts));
  const std::uint64_t count = mixture->remembered_count([&] {
    return detail::count_records(chosen, data,
                                 {.on_error = OnError::skip, .max_errors = UINT64_MAX});
  });
  // With no sound record, the run says why.
  const std::uint64_t each = std::max<std::uint64_t>(count, 1);
  return mix_by_weight(std::move(parts), std::min(epochs, endless / each) * each);
}

}  // namespace

Dataset ordered_records(const std::shared_ptr<const Catalog>& data, const InputOptions& chosen,
                        const InputOptions& given) {
  return chosen.data_weights.empty() ? records_in_order(data, chosen, *chosen.num_epochs, given)
                                     : mixed_records(*data, chosen, given);
}

}  // namespace stoker::detail
