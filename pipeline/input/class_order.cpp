#include "stoker/pipeline/input/class_order.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/input/sampling.h"
#include "stoker/pipeline/input/transform.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/runtime/machine.h"

namespace stoker::detail {
namespace {

constexpr std::uint64_t records_judged = 512;

// The chance that two of the records have one label. Its inverse is how many classes they seem to
// be.
double chance_of_same_label(const LabelCounts& counts) {
  double pairs = 0;
  double records = 0;
  for (const auto& [label, count] : counts) {
    pairs += static_cast<double>(count) * static_cast<double>(count - 1);
    records += static_cast<double>(count);
  }
  return records < 2 ? 0 : pairs / (records * (records - 1));
}

// Returns whether it came to the end.
bool count_labels(Dataset records, std::uint64_t most, std::chrono::seconds patience,
                  const InputOptions& options, LabelCounts& counts) {
  const std::shared_ptr<const Catalog> data = records.catalog();
  const auto label = [data](const Record& record) { return stored_label(record, data->info()); };
  auto labels =
      std::move(records).records().map(label).start({.seed = options.seed,
                                                     .memory_budget = options.memory_budget,
                                                     .on_error = OnError::skip,
                                                     .max_errors = UINT64_MAX});
  const auto until = std::chrono::steady_clock::now() + patience;
  while (most > 0 && std::chrono::steady_clock::now() < until) {
    const Next<std::int64_t> next = labels.next_for(std::chrono::milliseconds(50));
    if (next.ended) return true;
    if (!next.value) continue;
    ++counts[*next.value];
    --most;
  }
  return false;
}

double chance_in_all(const InputOptions& options, const std::shared_ptr<const Catalog>& data) {
  LabelCounts seen;
  const bool whole = count_labels(Dataset(data, {.interleave = 128}), UINT64_MAX,
                                  std::chrono::seconds(1), options, seen);
  const std::int64_t classes = data->info().classes.value_or(0);
  return !whole && classes > 2 * std::ssize(seen) ? 1 / static_cast<double>(classes)
                                                  : chance_of_same_label(seen);
}

}  // namespace

std::string poor_mixing(const InputOptions& options, const std::shared_ptr<const Catalog>& data,
                        const LabelCounts* all) {
  if (!data->has_shards() || !options.shuffle.value_or(true) || options.global_shuffle ||
      uses_sampler(options) || !gives_labelled_images(options, data->info())) {
    return "";
  }
  const std::size_t window = options.common_queue_min.value_or(ShuffleOptions().min_after_dequeue);
  constexpr double noticeable = 0.02;
  double first = 0;
  double overall = 0;
  try {
    LabelCounts delivered;
    count_labels(
        Dataset(data, {.interleave = options.interleave}).shuffle({.min_after_dequeue = window}),
        records_judged, std::chrono::seconds(10), options, delivered);
    first = chance_of_same_label(delivered);
    // No order of so many classes could do better.
    const auto classes =
        static_cast<double>(std::max(options.num_classes, data->info().classes.value_or(0)));
    if (first <= noticeable + (classes > 0 ? 1.5 / classes : 0)) return "";
    overall = all != nullptr ? chance_of_same_label(*all) : chance_in_all(options, data);
  } catch (const Error&) {
    return "";  // The run itself reports it.
  }
  if (first <= 1.5 * overall + noticeable || overall == 0) return "";
  return fmt::format(
      "The files look sorted by class: with a window of {} and --interleave={}, a batch draws on "
      "about {:.0f} of some {:.0f} classes, which slows learning. {} them with `stoker convert`.",
      window, options.interleave, 1 / first, 1 / overall,
      data->can_permute() ? "Pass --shuffle=global, or shuffle"
                          : "Raise --common_queue_min, or shuffle");
}

void mix_sorted_classes(InputOptions& options, const std::shared_ptr<const Catalog>& data,
                        std::uint64_t records, std::string_view position,
                        const std::function<std::string(const std::string&)>& broadcast) {
  if (!options.is_training || options.shuffle || options.common_queue_min ||
      options.common_queue_capacity || !data->has_shards() || uses_sampler(options)) {
    return;
  }
  const bool can_permute = options.shard == Shard::records && data->can_permute();
  if (!position.empty()) {
    // A window takes its size from the state by itself.
    options.global_shuffle =
        can_permute && position.find("\nsection index\n") != std::string_view::npos;
    return;
  }
  // To look would run each command once more.
  if (records <= ShuffleOptions().min_after_dequeue || is_command(data->files()[0].path)) return;
  const std::string warning = broadcast(options.task == 0 ? poor_mixing(options, data) : "");
  if (warning.empty()) return;
  options.global_shuffle = can_permute;
  if (can_permute) return;
  std::size_t largest = 1;
  for (const Record& sample : data->info().samples)
    largest = std::max(largest, sample.size_bytes());
  const std::size_t budget =
      options.memory_budget == automatic ? default_memory_budget() : options.memory_budget;
  if (!broadcast(records <= budget / 4 / largest ? "" : "too large").empty())
    throw ConfigError(warning + " --shuffle trains on them as they are.");
  options.common_queue_min = records;
}

}  // namespace stoker::detail
