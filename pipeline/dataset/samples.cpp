// `Samples`: from a transform, its operations and its buckets to the stages that make batches.

#include <algorithm>
#include <functional>
#include <utility>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/dataset/batch_assembler.h"
#include "stoker/pipeline/dataset/caching_transform.h"
#include "stoker/pipeline/dataset/operation_chain.h"
#include "stoker/pipeline/dataset/per_part.h"
#include "stoker/pipeline/dataset/writer_pool.h"
#include "stoker/runtime/machine.h"
#include "stoker/runtime/stages/bucket_stage.h"

namespace stoker {
namespace {

using detail::OperationChain;

// For a transform that waits for a disk, but mostly computes: each further call has its own scratch
// memory, and fetching has asked for the bytes already.
void allow_waiting(MapOptions& options) {
  if (options.execution != Execution::compute) return;
  options.execution = Execution::adaptive;
  if (options.concurrency == automatic) options.concurrency = 2 * usable_cores() + 4;
}

// The field whose length makes the buckets: the one that is named, or the first that varies.
std::size_t bucket_field(const Schema& fields, const std::string& name) {
  std::vector<std::string> ragged;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (!fields[i].is_ragged()) continue;
    if (name.empty() || name == fields[i].name) return i;
    ragged.push_back(fields[i].name);
  }
  if (!ragged.empty()) detail::throw_unknown_name("varying field", name, ragged);
  throw ConfigError(
      "buckets need a length: lines of text, bytes, or a feature such as tokens:int64[?]");
}

// The body of a map stage that replaces each record by its sample, packed, or drops it.
class PackSamples {
 public:
  PackSamples(std::shared_ptr<const Catalog> catalog, std::shared_ptr<const OperationChain> chain)
      : catalog_(std::move(catalog)), chain_(std::move(chain)) {}

  void start(const detail::Settings& settings) {
    key_ = detail::transform_key(settings);
    packers_ = std::make_unique<Packers>(
        [&chain = *chain_, &data = catalog_->info()] { return chain.packer(data); },
        settings.memory_budget, detail::CatalogAccess::notes(*catalog_, settings.repeats));
  }

  std::size_t held_bytes() const { return packers_->held_bytes(); }
  std::size_t most_jobs() const { return packers_->most_jobs(); }
  void note_spare(const detail::Spare& spare) const { packers_->note_spare(spare); }

  void operator()(const Record& record, detail::Chunk<Record>& out, Context& stage) const {
    Packers::Loan packer(*packers_, stage.stop_token());
    const auto pack = [&](const OperationChain::Packer& writer) {
      Context context(stage.identity(), key_, stage.stop_token());
      return writer(record, context);
    };
    std::optional<Buffer> packed = detail::at_record(*catalog_, stage.identity(), record.offset,
                                                     [&] { return packer.write(pack); });
    if (packed) out.add(stage.identity(), {.bytes = std::move(*packed), .offset = record.offset});
  }

 private:
  using Packers = detail::WriterPool<OperationChain::Packer>;

  std::shared_ptr<const Catalog> catalog_;
  std::shared_ptr<const OperationChain> chain_;
  std::unique_ptr<Packers> packers_;
  std::uint64_t key_ = 0;
};

}  // namespace

Samples Dataset::map(std::shared_ptr<const Transform> transform, const MapOptions& options) && {
  if (!transform) throw ConfigError("the transform is null");
  packed_ = transform->takes_packed_records() && std::ranges::none_of(steps_, &Step::needs_bytes);
  choose_fields([&](const DataInfo& data) { return transform->reads(data); });
  return {std::move(*this), std::move(transform), options};
}

Samples::Samples(Dataset records, std::shared_ptr<const Transform> transform, MapOptions options)
    : records_(std::move(records)), transform_(std::move(transform)), options_(std::move(options)) {
  if (options_.name.empty()) options_.name = "decode";
}

Schema Samples::schema() const {
  if (!transform_) throw ConfigError("these samples have been used up");
  records_.check_usable();
  const Catalog& data = *records_.catalog();
  return OperationChain(detail::for_each_part(transform_, data), operations_, data.info())
      .fields(data.info());
}

Samples Samples::map(std::shared_ptr<const Operation> operation) && {
  if (!operation) throw ConfigError("the operation is null");
  operations_.push_back(std::move(operation));
  schema();
  return std::move(*this);
}

Samples Samples::bucket(BucketOptions options) && {
  const std::vector<std::int64_t>& boundaries = options.boundaries;
  if (boundaries.empty() ||
      std::ranges::adjacent_find(boundaries, std::greater_equal()) != boundaries.end()) {
    throw ConfigError("bucket_boundaries must be rising lengths, such as 16,32,64");
  }
  if (options.length) {
    records_.choose_fields(nullptr);
  } else {
    bucket_field(schema(), options.field);
  }
  buckets_ = std::move(options);
  return std::move(*this);
}

void Samples::add_buckets(const FieldMeasure& measure, std::size_t global_batch) {
  // A measure may refer to the transform that made it.
  const auto length = [catalog = records_.catalog(), transform = transform_, measure](
                          const Record& record, const Identity& identity) {
    return detail::at_record(*catalog, identity, record.offset,
                             [&] { return measure(record, identity); });
  };
  const detail::BucketRules rules{buckets_->boundaries, global_batch, !records_.has_mixed_epochs()};
  records_ = detail::apply_filter(std::move(records_), [=](Flow<Record> flow) {
    return detail::flow_of(
        detail::chain_of(std::move(flow))
            .then<detail::BucketStage<Record>>(detail::Blueprint::Role::regrouping, rules, length));
  });
}

// Moves the transform and its first `steps` operations into a stage of their own.
void Samples::make_samples_early(std::size_t steps) {
  if (records_.cache_ || (buckets_ && buckets_->length)) {
    throw ConfigError(
        "samples that are filtered, or sorted into buckets by a decoded field, can have neither a "
        "cache nor buckets by a function of the record");
  }
  const std::shared_ptr<const Catalog> catalog = records_.catalog();
  const detail::Operations all = operations_;
  const auto early =
      std::make_shared<OperationChain>(transform_, all.first(steps), catalog->info());
  records_ = std::move(records_).apply([catalog, early, work = options_](Flow<Record> flow) {
    return detail::flow_of(detail::chain_of(std::move(flow))
                               .then<detail::MapStage<Record, Record, PackSamples>>(
                                   detail::Blueprint::Role::one_to_many,
                                   PackSamples(catalog, early), work, detail::Outputs::any_number,
                                   /*salt=*/0));
  });
  transform_ = std::make_shared<OperationChain>(early->unpacker(), all.subspan(steps),
                                                catalog->info(), steps);
  options_.name = "collate";
}

// Leaves `transform_` as what writes the rows, and adds the stages that must come before it.
// Returns whether one of those makes the samples.
bool Samples::compile(std::size_t global_batch) {
  const std::shared_ptr<const Catalog> catalog = records_.catalog();
  const DataInfo& info = catalog->info();
  transform_ = detail::for_each_part(std::move(transform_), *catalog);
  const auto whole = std::make_shared<OperationChain>(transform_, operations_, info);
  const bool measures = buckets_ && !buckets_->length;
  const std::size_t field = measures ? bucket_field(whole->fields(info), buckets_->field) : 0;
  const bool is_early = whole->steps_to_filter() > 0 || (measures && !whole->measure(info, field));
  if (is_early) {
    make_samples_early(measures ? operations_.size() : whole->steps_to_filter());
  } else if (!operations_.empty()) {
    transform_ = whole;
  }
  if (measures) {
    add_buckets(transform_->measure(info, field), global_batch);
  } else if (buckets_) {
    add_buckets([of = buckets_->length](const Record& record,
                                        const Identity& /*identity*/) { return of(record); },
                global_batch);
  }
  return is_early;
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
  return std::move(*this).build(size, {}, share);
}

Flow<Batch> Samples::build(std::size_t size, const BatchOptions& options,
                           const std::optional<ShareOptions>& share) && {
  const Schema fields = schema();
  const auto count = std::bind_front(&Transform::counts, transform_);
  detail::BatchDecoding decoding{.catalog = records_.catalog()};
  if (records_.cache_) {
    transform_ = decoding.cache = transform_->with_cache(*records_.cache_, decoding.catalog);
    if (!transform_) throw ConfigError("cache needs a map with a recipe, or with image::labelled");
    if (decoding.cache->uses_files()) allow_waiting(options_);
  }
  decoding.is_made_early = compile(size * (share ? share->worker_replicas : 1));
  decoding.transform = std::move(transform_);
  Flow<Record> records = std::move(records_).build(share, decoding.cache);
  detail::Chain<Batch> decoded = detail::chain_of(detail::decode_into_batches(
      std::move(records), std::move(decoding), size, options, options_));
  decoded.blueprint().count_with(count);
  Flow<Batch> batches(std::move(decoded));
  return after_batching_ ? after_batching_(std::move(batches), fields, num_clones_)
                         : std::move(batches);
}

}  // namespace stoker
