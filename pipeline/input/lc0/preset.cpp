#include "stoker/pipeline/input/lc0/preset.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/input/holdout.h"
#include "stoker/pipeline/lc0/chunk_catalog.h"
#include "stoker/pipeline/lc0/format.h"

namespace stoker::lc0 {
namespace detail {
namespace {

using stoker::detail::CatalogAccess;

Choice choice_of(const InputOptions& options) {
  return {.data = options.data,
          .validation_split = options.validation_split,
          .is_training = options.is_training,
          .seed = options.seed,
          .limits = options.limits,
          .lc0 = options.lc0};
}

void check_watch(const InputOptions& options) {
  if (options.data.empty()) throw ConfigError("watch needs --data, to know where to look");
  if (options.worker_replicas > 1 && options.shard != Shard::files) {
    throw ConfigError(
        "with watch, each worker finds new chunks at a moment of its own, so they cannot share one "
        "order. Add --shard=files.");
  }
}

// Diff focus is off outside training.
void resolve_settings(InputOptions& options) {
  DataOptions& own = options.lc0;
  stoker::detail::splits(options);
  check_focus(own);
  if (own.watch) check_watch(options);
  if (own.down_sample == 0U) throw ConfigError("down_sample must be at least 1");
  if (!own.down_sample) own.down_sample = options.is_training ? 32 : 1;
  if (!options.is_training) {
    own.diff_focus_min = 1;
    own.diff_focus_slope = 0;
  }
}

std::shared_ptr<const Catalog> chosen_chunks(InputOptions& options, const Catalog& all) {
  if (all.has_parts()) throw ConfigError("Lc0 chunks cannot be mixed by weight");
  resolve_settings(options);
  const std::vector<DataLayout::Split>& splits = all.layout().splits;
  const auto read = std::ranges::find(splits, true, &DataLayout::Split::is_read);
  if (options.lc0.watch && !std::ranges::all_of(splits, &DataLayout::Split::is_read)) {
    throw ConfigError(fmt::format(
        "watch takes in every new chunk, of whichever split. Name one split's folder: --data={}",
        read->path));
  }
  std::shared_ptr<const Catalog> part = part_of(all, choice_of(options));
  CatalogAccess::layout(*part) = all.layout();
  stoker::detail::Origin origin = CatalogAccess::origin(all);
  if (!origin.open) return part;
  origin.open = [open = origin.open, choice = choice_of(options)](const OpenOptions& how) {
    const std::shared_ptr<const Catalog> other = open(how);
    return is_chunks(other->info()) ? part_of(*other, choice) : other;
  };
  CatalogAccess::set_origin(*part, std::move(origin));
  return part;
}

std::shared_ptr<const Catalog> unsampled_chunks(InputOptions options, const Catalog& data) {
  options.lc0.down_sample = 1;
  options.lc0.diff_focus_min = 1;
  options.lc0.diff_focus_slope = 0;
  return data.has_parts() ? data.shared_from_this() : part_of(data, choice_of(options));
}

bool samples_or_watches(const InputOptions& resolved) {
  return samples(resolved.lc0) || resolved.lc0.watch;
}

std::string sampling_words(const InputOptions& resolved) {
  const std::uint32_t one_in = *resolved.lc0.down_sample;
  return one_in == 1 ? "keeping every record"
                     : fmt::format("keeping one record in {}", fmt::group_digits(one_in));
}

std::string inflating_advice(const InputOptions& resolved) {
  return resolved.lc0.down_sample > 1U
             ? "Use more cores, or lower --down_sample: every record is inflated, kept or not."
             : "Use more cores.";
}

}  // namespace

constexpr stoker::detail::FormatPreset preset{.format = format,
                                              .traits = {stoker::detail::Trait::games},
                                              .description = "Lc0 positions",
                                              .choose = chosen_chunks,
                                              .unsampled = unsampled_chunks,
                                              .epochs_differ = samples_or_watches,
                                              .words = sampling_words,
                                              .reading_advice = inflating_advice};

}  // namespace detail

std::size_t count_chunks(const InputOptions& options, const Catalog& data) {
  return detail::count_chosen(detail::choice_of(options), data);
}

}  // namespace stoker::lc0
