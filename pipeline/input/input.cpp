#include "stoker/pipeline/input.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/dataset/mixture.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/image/mixing/mixer.h"
#include "stoker/pipeline/input/holdout.h"
#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/pipeline/input/options/table.h"
#include "stoker/pipeline/input/order.h"
#include "stoker/pipeline/input/pass.h"
#include "stoker/pipeline/input/presets.h"
#include "stoker/pipeline/input/slim.h"
#include "stoker/pipeline/input/targets.h"
#include "stoker/pipeline/input/tokens.h"
#include "stoker/pipeline/input/transform.h"

namespace stoker {
namespace {

// A worker with files of its own takes all of their records.
ShareOptions share_of(const InputOptions& options) {
  const bool own_files = options.shard == Shard::files;
  return {.batch_size = options.batch_size,
          .num_clones = options.num_clones,
          .worker_replicas = own_files ? 1 : options.worker_replicas,
          .task = own_files ? 0 : options.task,
          .drop_remainder = options.drop_remainder};
}

// The default minimum follows the global batch, so the order is the same however that is divided.
void resolve_queue(InputOptions& options) {
  const bool chosen = options.common_queue_min.has_value();
  const std::size_t global_batch =
      options.batch_size * options.num_clones * share_of(options).worker_replicas;
  const std::size_t minimum =
      options.common_queue_min.value_or(std::max<std::size_t>(10 * global_batch, 1024));
  const std::size_t capacity =
      options.common_queue_capacity.value_or(std::max(2 * minimum, minimum + 1));
  if (capacity == 0 || (capacity <= minimum && (chosen || *options.shuffle))) {
    throw ConfigError(fmt::format(
        "common_queue_min ({}{}) must be below common_queue_capacity ({}), or the queue could "
        "never give a record. Raise the capacity, or lower the minimum.",
        minimum, chosen ? "" : ", the default", capacity));
  }
  options.common_queue_min = minimum;
  options.common_queue_capacity = capacity;
}

RunOptions run_options_of(const InputOptions& options) {
  return {.seed = options.seed,
          .memory_budget = options.memory_budget,
          .on_error = options.on_error,
          .max_errors = options.max_errors};
}

std::optional<Cache> cache_of(const InputOptions& options, const Catalog& data, bool kept) {
  if (detail::preset_for(data.info()) != nullptr) return std::nullopt;  // `assemble` refuses one.
  if (options.cache.empty()) return std::nullopt;
  if (options.cache == "memory") {
    return Cache({.image_size = options.cache_image_size, .outlives_pipeline = kept});
  }
  detail::check_not_among_images("cache", options.cache, options.data, data);
  return Cache({.folder = options.cache, .image_size = options.cache_image_size});
}

// With a validation_split, `is_training` chooses the side, and so stays as it is.
bool turns_training_off(const InputOptions& options, const Catalog& data) {
  return !options.is_training.is_set() && options.validation_split == 0 &&
         data.layout().is_held_out;
}

// The data of some patterns, or with none that of `dataset_dir`.
std::shared_ptr<const Catalog> find_source(const InputOptions& options,
                                           const std::vector<std::string>& patterns, bool is_part) {
  const auto open = [options, patterns](const OpenOptions& how) {
    return detail::side_of_folder(
        patterns.empty()
            ? detail::slim::open_dataset(options.dataset_dir, options.dataset_name, how)
            : open_data(patterns, how),
        options);
  };
  OpenOptions how = detail::open_options_of(options);
  how.is_part = is_part;
  std::shared_ptr<const Catalog> data = open(how);
  detail::CatalogAccess::set_origin(*data, {how, open, turns_training_off(options, *data)});
  return data;
}

detail::InputTransform transform_of(InputOptions& chosen,
                                    const std::shared_ptr<const Catalog>& data,
                                    const detail::Pass& pass) {
  const auto is_training = chosen.is_training;
  if (!pass.augments) chosen.is_training = false;
  detail::InputTransform transform = detail::resolve_transform(chosen, data, pass.recipes);
  chosen.is_training = is_training;
  return transform;
}

Input assemble(const InputOptions& options, std::shared_ptr<const Catalog> data,
               detail::Pass pass) {
  detail::check_options(options);
  InputOptions chosen = options;
  chosen.is_training = options.is_training && !turns_training_off(options, *data);
  if (options.worker_replicas == 1 || !data->has_shards()) chosen.shard = Shard::records;
  detail::check(share_of(chosen));
  chosen.shuffle = options.shuffle.value_or(chosen.is_training || options.global_shuffle);
  chosen.num_epochs = options.num_epochs.value_or(chosen.is_training ? endless : 1);
  resolve_queue(chosen);
  const detail::FormatPreset* preset = detail::preset_for(data->info());
  if (preset != nullptr) data = preset->choose(chosen, *data);
  detail::check_tokens(chosen, data);

  const auto [transform, normalize, traits, description] = transform_of(chosen, data, pass);
  detail::check_options_apply(options, preset != nullptr ? preset->traits | traits : traits,
                              preset != nullptr ? std::string(preset->description) : description);
  Dataset records = detail::ordered_records(data, chosen, options, pass);
  if (pass.cache) records = std::move(records).cache(*pass.cache);

  Samples samples =
      std::move(records).map(transform, {.concurrency = chosen.num_preprocessing_threads});
  for (const auto& operation : chosen.operations) samples = std::move(samples).map(operation);
  Schema fields = samples.schema();
  if (!chosen.bucket_boundaries.empty() || !chosen.bucket_by.empty()) {
    samples = std::move(samples).bucket({chosen.bucket_boundaries, chosen.bucket_by});
  }
  const image::MixOptions mix{chosen.mixup_alpha, chosen.cutmix_alpha};
  if (image::detail::check(mix) && chosen.is_training) {
    samples = std::move(samples).mix(mix);
    for (const Field& field : image::detail::mixing_fields()) fields.push_back(field);
  }
  ShareOptions share = share_of(chosen);
  share.avoid_empty = pass.avoid_empty;
  Flow<Batch> batches = std::move(samples).batch_share(share);
  if (chosen.prefetch_capacity != automatic)
    batches = std::move(batches).prefetch(chosen.prefetch_capacity);
  return {.batches = std::move(batches),
          .run = run_options_of(chosen),
          .options = chosen,
          .data = std::move(data),
          .fields = std::move(fields),
          .normalize = normalize,
          .cache = std::move(pass.cache)};
}

}  // namespace

InputOptions parse_input_options(std::span<const std::string> arguments) {
  return detail::parse_input(arguments).options;
}

std::shared_ptr<const Catalog> find_data(const InputOptions& options) {
  if (options.data.empty() == options.dataset_dir.empty()) {
    throw ConfigError(options.data.empty() ? "no data was named: give --data, or --dataset_dir"
                                           : "give --data or --dataset_dir, but not both");
  }
  if (options.data_weights.empty()) return find_source(options, options.data, /*is_part=*/false);
  if (options.data_weights.size() != options.data.size()) {
    throw ConfigError(fmt::format("data_weights has {} weights for {} --data. Give one for each.",
                                  options.data_weights.size(), options.data.size()));
  }
  std::vector<std::shared_ptr<const Catalog>> parts;
  parts.reserve(options.data.size());
  // Each part keeps a copy of its options, which must not grow with the number of parts.
  InputOptions own = options;
  own.data_weights.clear();
  for (const std::string& pattern : options.data) {
    own.data = {pattern};
    parts.push_back(find_source(own, own.data, /*is_part=*/true));
  }
  return std::make_shared<detail::Mixture>(parts);
}

OpenOptions detail::open_options_of(const InputOptions& options) {
  // What is held out is a part of the training data.
  const bool trains = options.is_training || options.validation_split > 0;
  const SplitUse scoring = options.prefers_validation ? SplitUse::validation : SplitUse::evaluation;
  return {.split = options.dataset_split_name,
          .format = options.format,
          .limits = options.limits,
          .remote = options.remote,
          .use = trains ? SplitUse::training : scoring,
          .plain_layout = options.plain_layout,
          .labels_file = options.labels_file,
          .labels_offset = options.labels_offset,
          .stop = options.stop,
          .image_field = options.image_field,
          .label_field = options.label_field,
          .formats = options.formats,
          .tables = options.tables,
          .token_dtype = options.token_dtype,
          .annotations = annotation_options_of(options),
          .index_dir = options.index_dir};
}

Input make_input(const InputOptions& options) {
  return make_input(options, find_data(options));
}

Input make_input(const InputOptions& options, std::shared_ptr<const Catalog> data) {
  if (!data) throw ConfigError("the catalog is null");
  std::optional<Cache> cache = cache_of(options, *data, /*kept=*/false);
  return assemble(options, std::move(data), {.cache = std::move(cache)});
}

Input detail::make_pass(const InputOptions& options, std::shared_ptr<const Catalog> data,
                        Pass pass) {
  if (!pass.cache) pass.cache = cache_of(options, *data, /*kept=*/true);
  return assemble(options, std::move(data), std::move(pass));
}

}  // namespace stoker
