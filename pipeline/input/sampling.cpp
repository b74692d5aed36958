#include "stoker/pipeline/input/sampling.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/input/holdout.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

// The label of a record that is bad, or that is held out.
constexpr std::int64_t unreadable = INT64_MIN;
constexpr std::int64_t held_out = INT64_MIN + 1;

// One for each record, in the order of their indices.
std::vector<std::int64_t> all_labels(const InputOptions& options, const Catalog& data) {
  const auto side = side_of_records(data, options);
  Records records = data.read({.source = {.num_readers = options.num_readers},
                               .indexed = true,
                               .stop = options.stop,
                               .fields = std::vector{data.info().label_field}});
  const auto label = [&](Record record, Context& context) {
    if (side && !side(context.identity())) return held_out;
    if (record.unfetched > 0 && !data.info().encoding->has_label_beside())
      records.fetch(record, context.identity(), context.stop_token());
    return stored_label(record, data.info());
  };
  std::vector<std::int64_t> labels;
  const Execution execution = suited_to(data, {}).execution;
  auto found = std::move(records.flow)
                   .map(label, {options.num_readers, execution, "labels"})
                   .start({.memory_budget = options.memory_budget,
                           .on_error = OnError::skip,
                           .max_errors = UINT64_MAX,
                           .on_skip = [&](const DataError&) { labels.push_back(unreadable); }});
  while (true) {
    check_not_stopped(options.stop);
    const Next<std::int64_t> next = found.next_for_about(std::chrono::milliseconds(50));
    if (next.ended) return labels;
    if (next.value) labels.push_back(*next.value);
  }
}

// Empty for "balanced".
std::vector<double> shares_of_classes(const InputOptions& options, const DataInfo& data) {
  std::vector<double> shares;
  if (lower_case(options.class_weights) == "balanced") return shares;
  for (std::string_view rest = options.class_weights; !rest.empty();) {
    const std::string_view item = rest.substr(0, rest.find(','));
    const std::optional<double> share = number_in<double>(trim(item));
    if (!share || *share < 0 || !std::isfinite(*share)) {
      throw ConfigError(fmt::format(
          "class_weights is '{}', but must be balanced, or a weight for each class, such as 1,1,2.",
          options.class_weights));
    }
    shares.push_back(*share);
    rest.remove_prefix(std::min(item.size() + 1, rest.size()));
  }
  const std::int64_t known =
      data.classes ? *data.classes - options.labels_offset : std::ssize(shares);
  const std::int64_t classes = options.num_classes != 0 ? options.num_classes : known;
  if (classes == std::ssize(shares)) return shares;
  throw ConfigError(
      fmt::format("class_weights has {} weights for {} classes.", shares.size(), classes));
}

struct RecordWeights {
  std::vector<double> weights;
  std::set<std::int64_t> drawn_classes;
};

RecordWeights record_weights(const InputOptions& options, const Catalog& data) {
  const std::vector<double> shares = shares_of_classes(options, data.info());
  const std::vector<std::int64_t> labels = all_labels(options, data);
  std::map<std::int64_t, double> counts;
  for (const std::int64_t label : labels) ++counts[label];
  const auto share_of_class = [&](std::int64_t label) -> std::optional<double> {
    if (label == held_out) return 0;
    if (label < options.labels_offset) return std::nullopt;
    if (shares.empty()) return 1;
    const auto index = static_cast<std::uint64_t>(label) - options.labels_offset;
    if (index < shares.size()) return shares[index];
    if (options.num_classes != 0 || data.info().classes) return std::nullopt;
    throw ConfigError(fmt::format("class_weights has {} weights, and the data has the label {}.",
                                  shares.size(), label));
  };
  double total = 0;
  std::set<std::int64_t> drawn_classes;
  for (const auto& [label, count] : counts) {
    const double share = share_of_class(label).value_or(0);
    total += share;
    if (share > 0) drawn_classes.insert(label);
  }
  // A bad record is drawn as often as it would be without weights, so that the run reports it.
  const double of_bad_record = (total > 0 ? total : 1) / static_cast<double>(labels.size());
  std::vector<double> weights;
  weights.reserve(labels.size());
  for (const std::int64_t label : labels) {
    const std::optional<double> share = share_of_class(label);
    weights.push_back(share ? *share / counts[label] : of_bad_record);
  }
  return {std::move(weights), std::move(drawn_classes)};
}

}  // namespace

std::shared_ptr<const Sampler> Samplers::make(const InputOptions& resolved, const Catalog& data) {
  if (!uses_sampler(resolved)) return nullptr;
  const std::string_view option = resolved.class_weights.empty() ? "num_repeats" : "class_weights";
  if (!data.can_permute() || resolved.shard == Shard::files || !resolved.shuffle.value_or(true)) {
    throw ConfigError(
        fmt::format("{} draws records from anywhere in the data, so it needs a shuffle, "
                    "shard=records, and files "
                    "that can seek: neither compressed nor from a command.",
                    option));
  }
  if (resolved.class_weights.empty()) return repeated(resolved.num_repeats, nullptr);
  RecordWeights records = record_weights(resolved, data);
  if (classes_ && *classes_ != records.drawn_classes) {
    throw ConfigError(fmt::format(
        "class_weights needs the same classes in each part of a mix, and {} has others than the "
        "first. Leave out class_weights or data_weights.",
        data.name()));
  }
  classes_ = std::move(records.drawn_classes);
  return repeated(resolved.num_repeats, weighted(std::move(records.weights)));
}

}  // namespace stoker::detail
