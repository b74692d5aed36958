#include "stoker/pipeline/input/order.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "stoker/pipeline/dataset/mixture.h"
#include "stoker/pipeline/input/holdout.h"
#include "stoker/pipeline/input/sampling.h"
#include "stoker/pipeline/input/tokens.h"
#include "stoker/runtime/combine.h"

namespace stoker::detail {
namespace {

Dataset records_in_order(const std::shared_ptr<const Catalog>& data, const InputOptions& chosen,
                         std::uint64_t num_epochs, const InputOptions& given, Samplers& samplers) {
  Dataset records(data, {.num_epochs = num_epochs,
                         .interleave = chosen.interleave,
                         .num_readers = chosen.num_readers});
  if (chosen.shard == Shard::files) {
    records = std::move(records).shard_files(chosen.worker_replicas, chosen.task);
  }
  if (const auto sampler = samplers.make(chosen, *data)) {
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

// By default the parts of a mix have at most as many records in their windows as 16 sources would.
// They divide those by weight.
void divide_window(InputOptions& part, double share, const InputOptions& whole,
                   const InputOptions& given) {
  constexpr std::size_t most_windows = 16;
  constexpr double smallest_window = 16;
  if (given.common_queue_min || whole.data_weights.size() <= most_windows) return;
  const auto full = static_cast<double>(*whole.common_queue_min);
  const auto window =
      static_cast<std::size_t>(std::clamp(full * most_windows * share, smallest_window, full));
  part.common_queue_min = window;
  part.common_queue_capacity = given.common_queue_capacity.value_or(2 * window);
}

// With `packs_parts`, it mixes rows of tokens.
Dataset mixed_records(const std::shared_ptr<const Catalog>& data, const InputOptions& chosen,
                      const InputOptions& given, std::uint64_t before, bool packs_parts) {
  const auto* mixture = dynamic_cast<const detail::Mixture*>(data.get());
  if (mixture == nullptr || mixture->parts().size() != chosen.data_weights.size()) {
    throw ConfigError("data_weights needs the catalog that find_data gives for the same options");
  }
  const std::uint64_t epochs = *chosen.num_epochs;
  std::vector<WeightedDataset> parts;
  check_weights(chosen.data_weights);
  const double total = std::reduce(chosen.data_weights.begin(), chosen.data_weights.end());
  InputOptions own = chosen;
  Samplers samplers;
  for (const std::shared_ptr<const Catalog>& part : mixture->parts()) {
    const double weight = chosen.data_weights[parts.size()];
    divide_window(own, weight / total, chosen, given);
    Dataset records =
        records_in_order(part, own, chosen.is_training ? endless : epochs, given, samplers);
    parts.push_back(
        {packs_parts ? as_tokens(std::move(records), own) : std::move(records), weight});
  }
  if (!chosen.is_training || epochs == endless) return mix_by_weight(std::move(parts));
  const std::uint64_t count =
      mixture->remembered_count(packs_parts ? chosen.tokens.sequence_length : 0, [&] {
        if (packs_parts) return estimated_rows(chosen, data);
        return detail::count_records(chosen, *data,
                                     {.on_error = OnError::skip, .max_errors = UINT64_MAX});
      });
  // With no sound record, the run says why.
  const std::uint64_t each = std::max<std::uint64_t>(count, 1);
  return mix_by_weight(std::move(parts),
                       before + std::min(epochs, (endless - before) / each) * each);
}

Dataset sampled_records(const std::shared_ptr<const Catalog>& data, const InputOptions& chosen,
                        const std::shared_ptr<const Sampler>& sampler) {
  if (!chosen.data_weights.empty() || uses_sampler(chosen) || chosen.shard == Shard::files ||
      side_filter(*data, chosen)) {
    throw ConfigError(
        "a sampler chooses the records itself, so it goes with none of data_weights, "
        "class_weights, num_repeats, shard=files, and a validation_split of anything but a folder");
  }
  if (!data->can_permute()) {
    throw ConfigError(
        "a sampler needs files that can seek, so neither compressed nor from a command, unlike " +
        data->name());
  }
  return Dataset(data, {.num_epochs = *chosen.num_epochs, .num_readers = chosen.num_readers})
      .sample(sampler, std::nullopt, chosen.stop);
}

}  // namespace

Dataset ordered_records(const std::shared_ptr<const Catalog>& data, const InputOptions& chosen,
                        const InputOptions& given, const Pass& pass) {
  if (pass.sampler) return as_tokens(sampled_records(data, chosen, pass.sampler), chosen);
  if (chosen.data_weights.empty()) {
    Samplers samplers;
    return as_tokens(records_in_order(data, chosen, *chosen.num_epochs, given, samplers), chosen);
  }
  const bool packs_parts = packs_tokens(chosen) && chosen.weigh_by == WeighBy::tokens;
  Dataset mixed = mixed_records(data, chosen, given, pass.mixed_before, packs_parts);
  return packs_parts ? std::move(mixed) : as_tokens(std::move(mixed), chosen);
}

}  // namespace stoker::detail
