#include <algorithm>
#include <cmath>
#include <utility>

#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/dataset/batch_assembler.h"
#include "stoker/pipeline/dataset/mixture.h"
#include "stoker/pipeline/features/measurable.h"
#include "stoker/pipeline/image/cache/image_cache.h"
#include "stoker/pipeline/image/labelled.h"
#include "stoker/pipeline/image/mixing/mixer.h"
#include "stoker/pipeline/lc0/positions.h"
#include "stoker/runtime/machine.h"
#include "stoker/runtime/stages/bucket_stage.h"

namespace stoker {
namespace {

std::shared_ptr<const image::detail::LabelledTransform> as_labelled(
    const std::shared_ptr<const Transform>& transform, const std::string& verb) {
  auto labelled = std::dynamic_pointer_cast<const image::detail::LabelledTransform>(transform);
  if (!labelled) throw ConfigError(verb + " needs a map with a recipe, or with image::labelled");
  return labelled;
}

// For a transform that waits for a disk, but mostly computes: each further call has its own scratch
// memory, and fetching has asked for the bytes already.
void allow_waiting(MapOptions& options) {
  if (options.execution != Execution::compute) return;
  options.execution = Execution::adaptive;
  if (options.concurrency == automatic) options.concurrency = 2 * usable_cores() + 4;
}

}  // namespace

Samples::Samples(Dataset records, std::shared_ptr<const Transform> transform, MapOptions options)
    : records_(std::move(records)), transform_(std::move(transform)), options_(std::move(options)) {
  if (options_.name.empty()) options_.name = "decode";
}

Samples Samples::mix(const image::MixOptions& options) && {
  mix_ = image::detail::check(options) ? std::optional(options) : std::nullopt;
  return std::move(*this);
}

Samples Samples::bucket(BucketOptions options) && {
  const std::vector<std::int64_t>& boundaries = options.boundaries;
  if (boundaries.empty() ||
      std::ranges::adjacent_find(boundaries, std::greater_equal()) != boundaries.end()) {
    throw ConfigError("bucket_boundaries must be rising lengths, such as 16,32,64");
  }
  records_.check_usable();
  if (!options.length)
    options.length = detail::length_of(transform_, records_.catalog(), options.field);
  buckets_ = std::move(options);
  return std::move(*this);
}

void Samples::add_buckets(std::size_t global_batch) {
  const auto length = [catalog = records_.catalog(), of = buckets_->length](
                          const Record& record, const Identity& identity) {
    return detail::at_record(*catalog, identity, record.offset, [&] { return of(record); });
  };
  const detail::BucketRules rules{buckets_->boundaries, global_batch, records_.parts_.empty()};
  records_ = detail::apply_filter(std::move(records_), [=](Flow<Record> flow) {
    return detail::flow_of(
        detail::chain_of(std::move(flow))
            .then<detail::BucketStage<Record>>(detail::Blueprint::Role::regrouping, rules, length));
  });
}

Flow<Batch> Samples::batch(std::size_t size, const BatchOptions& options) && {
  if (buckets_)
    return std::move(*this).batch_share(
        {.batch_size = size, .drop_remainder = options.drop_remainder});
  return std::move(*this).build(size, options, std::nullopt);
}

Flow<Batch> Samples::batch_share(const ShareOptions& share) && {
  detail::check(share);
  num_clones_ = share.num_clones;
  const std::size_t size = share.batch_size * share.num_clones;
  // A single worker has nobody to keep in step with, so it can close the gaps of skipped records,
  // unless that would shift the batches against the buckets.
  if (share.worker_replicas == 1 && !buckets_)
    return std::move(*this).batch(size, {share.drop_remainder});
  if (buckets_) add_buckets(size * share.worker_replicas);
  return std::move(*this).build(size, {}, share);
}

Flow<Batch> Samples::build(std::size_t size, const BatchOptions& options,
                           const std::optional<ShareOptions>& share) && {
  if (!transform_) throw ConfigError("these samples have been used up");
  const std::shared_ptr<const Transform> transform = std::move(transform_);
  const std::shared_ptr<const Catalog> catalog = records_.catalog();
  std::shared_ptr<detail::ImageCache> cache;
  MapOptions work = options_;
  if (records_.cache_) {
    cache = std::make_shared<detail::ImageCache>(*records_.cache_, catalog,
                                                 as_labelled(transform, "cache"));
    if (cache->uses_files()) allow_waiting(work);
  }
  auto assembler =
      cache ? detail::BatchAssembler(catalog, cache) : detail::BatchAssembler(catalog, transform);
  Flow<Batch> batches = detail::flow_of(detail::chain_of(std::move(records_).build(share, cache))
                                            .batch(std::move(assembler), size, options, work));
  if (!mix_) return batches;
  const auto images = as_labelled(transform, "mix");
  return image::detail::mixed(std::move(batches), *mix_,
                              images->recipe().output(images->channels(catalog->info())),
                              num_clones_, options_.concurrency);
}

}  // namespace stoker
