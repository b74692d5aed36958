#include "stoker/pipeline/dataset.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/dataset/caching_transform.h"
#include "stoker/pipeline/dataset/dataset_access.h"
#include "stoker/pipeline/dataset/mixture.h"

namespace stoker {
namespace {

constexpr std::size_t unknown_count = SIZE_MAX / 4;
constexpr std::size_t queued_records = 4096;  // Allows for the queues that size themselves.

class HostCatalog final : public Catalog {
 public:
  explicit HostCatalog(DataInfo info) {
    info_ = std::move(info);
    if (info_.format.empty()) info_.format = "the source";
    assign_roles(info_, std::string(info_.image_field), std::string(info_.label_field));
  }
  detail::Records read(const detail::ReadPlan& /*plan*/) const override {
    throw ConfigError("records from a source of your own can be read only through their own flow");
  }
};

// The body of the map stage that reads what a source has left in its files.
struct Fetch {
  static std::size_t expected_bytes(const Record& record) noexcept { return record.unfetched; }

  void operator()(Record&& record, detail::Chunk<Record>& out, Context& context) const {
    if (record.unfetched > 0 && !(cache && cache->expects(context.identity()))) {
      detail::at_record(*catalog, context.identity(), record.offset,
                        [&] { read(record, context.identity(), context.stop_token()); });
    }
    out.add(context.identity(), std::move(record));
  }

  std::shared_ptr<const Catalog> catalog;
  std::shared_ptr<detail::CachingTransform> cache;
  decltype(detail::Records::fetch) read;
};

void add_fetch(detail::Records& records, const std::shared_ptr<const Catalog>& catalog,
               const SourceOptions& options,
               const std::shared_ptr<detail::CachingTransform>& cache = nullptr) {
  if (!records.fetch) return;
  if (cache) {
    cache->fall_back_on([read = records.fetch](Record& record, const Identity& identity) {
      read(record, identity, {});
    });
  }
  records.flow =
      detail::flow_of(detail::chain_of(std::move(records.flow))
                          .then<detail::MapStage<Record, Record, Fetch>>(
                              detail::Blueprint::Role::one_to_one,
                              Fetch{catalog, cache, std::exchange(records.fetch, nullptr)},
                              MapOptions{options.num_readers, options.execution, "fetch"},
                              detail::Outputs::exactly_one, /*salt=*/0));
}

}  // namespace

Dataset::Dataset(std::shared_ptr<const Catalog> catalog, const SourceOptions& options)
    : catalog_(std::move(catalog)), options_(options) {
  if (!catalog_) throw ConfigError("the catalog is null");
  options_ = detail::suited_to(*catalog_, options);
}

void Dataset::check_usable() const {
  if (!catalog_)
    throw ConfigError("this data set has been used up: go on with what a verb returned");
}

bool Dataset::changes_records() const {
  return own_source_ || std::ranges::any_of(steps_, &Step::changes_records) ||
         std::ranges::any_of(parts_, &Dataset::changes_records);
}

bool Dataset::has_mixed_epochs() const {
  return !weights_.empty() || own_epochs_are_mixed_ ||
         std::ranges::any_of(parts_, &Dataset::has_mixed_epochs);
}

// A stage of the user's may look at any field.
void Dataset::choose_fields(const detail::FieldChoice& choice) {
  const bool chooses = choice && catalog_ && std::ranges::none_of(steps_, &Step::needs_bytes);
  fields_ = chooses && parts_.empty() ? choice(catalog_->info()) : std::nullopt;
  for (Dataset& part : parts_) part.choose_fields(chooses ? choice : nullptr);
}

Dataset Dataset::shard_files(std::size_t worker_replicas, std::size_t task) && {
  detail::check({.worker_replicas = worker_replicas, .task = task});
  if (!parts_.empty()) {
    for (Dataset& part : parts_) part = std::move(part).shard_files(worker_replicas, task);
    return std::move(*this);
  }
  if (catalog_ && !catalog_->has_shards()) {
    throw ConfigError(catalog_->name() + " has no files of records to deal out. Use batch_share.");
  }
  if (indexed_) throw ConfigError("a global shuffle deals out no files. Use batch_share.");
  file_workers_ = worker_replicas;
  file_task_ = task;
  return std::move(*this);
}

Dataset Dataset::shuffle_globally(std::optional<std::uint64_t> seed, std::stop_token stop) && {
  check_usable();
  if (!steps_.empty() || file_workers_ > 1 || own_source_ || !parts_.empty()) {
    throw ConfigError("a global shuffle must come first, and cannot go with shard=files");
  }
  if (!catalog_->can_permute()) {
    throw ConfigError(
        "a global shuffle needs a table, or TFRecords, tars or text that can seek, so neither "
        "compressed nor "
        "from a command, unlike " +
        catalog_->name() + ". Decompress it, or use the usual shuffle.");
  }
  indexed_ = true;
  stop_indexing_ = std::move(stop);
  return std::move(*this).shuffle({.seed = seed});
}

Dataset Dataset::sample(std::shared_ptr<const Sampler> sampler, std::optional<std::uint64_t> seed,
                        std::stop_token stop) && {
  if (!sampler) throw ConfigError("the sampler is null");
  options_.sampler = std::move(sampler);
  return std::move(*this).shuffle_globally(seed, std::move(stop));
}

Dataset Dataset::shuffle(const ShuffleOptions& options) && {
  if (has_mixed_epochs()) throw ConfigError("a mix has no epochs to shuffle: shuffle each part");
  const std::size_t capacity = options.min_after_dequeue + detail::shuffle_read_ahead(options);
  held_records_ = std::min(held_records_ + std::min(capacity, unknown_count), unknown_count);
  steps_.push_back({[options](Flow<Record> flow) { return std::move(flow).shuffle(options); }});
  return std::move(*this);
}

Dataset Dataset::prefetch(std::size_t capacity) && {
  held_records_ = std::min(held_records_ + std::min(capacity, unknown_count), unknown_count);
  steps_.push_back({[capacity](Flow<Record> flow) { return std::move(flow).prefetch(capacity); }});
  return std::move(*this);
}

Dataset Dataset::filter(std::function<bool(const Record&, Context&)> keep,
                        const MapOptions& options) && {
  const auto located = [catalog = catalog_, keep = std::move(keep)](const Record& record,
                                                                    Context& context) {
    return detail::at_record(*catalog, context.identity(), record.offset,
                             [&] { return keep(record, context); });
  };
  return detail::apply_filter(std::move(*this), [located, options](Flow<Record> flow) {
    return std::move(flow).filter(located, options);
  });
}

Dataset detail::apply_filter(Dataset records, std::function<Flow<Record>(Flow<Record>)> stages) {
  Dataset filtered = std::move(records).apply(std::move(stages));
  filtered.steps_.back().changes_records = false;
  return filtered;
}

Dataset detail::select(Dataset records, std::function<Flow<Record>(Flow<Record>)> stages) {
  records.steps_.push_back({.add = std::move(stages), .drops_records = true});
  return records;
}

Dataset Dataset::apply(std::function<Flow<Record>(Flow<Record>)> stages) && {
  held_records_ = unknown_count;
  steps_.push_back({.add = std::move(stages), .needs_bytes = true, .changes_records = true});
  return std::move(*this);
}

Dataset Dataset::cache(Cache cache) && {
  cache_ = std::move(cache);
  return std::move(*this);
}

Flow<Record> Dataset::records() && {
  if (cache_) throw ConfigError("a cache keeps decoded images, so a map must follow it");
  held_records_ = unknown_count;
  return std::move(*this).build(std::nullopt, nullptr);
}

// The records after all the steps. Some may be unfetched, and with `defers` most will stay so.
detail::Records Dataset::begin(bool defers, bool memory_is_taken, const ShareOptions& share) && {
  defers &= std::ranges::none_of(steps_, &Step::needs_bytes);
  const auto source = [&]() -> detail::Records {
    if (own_source_) return {std::move(*own_source_), std::move(own_fetch_)};
    if (parts_.empty()) {
      return catalog_->read({.source = options_,
                             .files = {file_workers_, file_task_},
                             .held_records = held_records_ + queued_records,
                             .window_records = held_records_ < unknown_count
                                                   ? std::optional(held_records_)
                                                   : std::nullopt,
                             .memory_is_taken = memory_is_taken,
                             .defer_large = defers,
                             .packed = packed_,
                             .indexed = indexed_,
                             .stop = stop_indexing_,
                             .fields = fields_,
                             .share = defers ? share : ShareOptions()});
    }
    std::vector<detail::Mixture::Part> parts;
    parts.reserve(parts_.size());
    for (Dataset& part : parts_) {
      const std::size_t leaves = detail::leaves_of(part.catalog_).size();
      part.held_records_ = std::min(part.held_records_ + held_records_, unknown_count);
      parts.push_back({std::move(part).begin(defers, memory_is_taken, share), leaves});
    }
    return dynamic_cast<const detail::Mixture&>(*catalog_).merge(std::move(parts), weights_,
                                                                 mixed_length_);
  };
  detail::Records records = source();
  for (const Step& step : steps_) {
    if (step.needs_bytes) add_fetch(records, catalog_, options_);
    records.flow = step.add(std::move(records.flow));
  }
  return records;
}

// Bytes are fetched as late as can be, so that a worker reads only its own share, and only what
// the cache lacks.
Flow<Record> Dataset::build(const std::optional<ShareOptions>& share,
                            const std::shared_ptr<detail::CachingTransform>& cache) && {
  check_usable();
  if (cache && changes_records()) {
    throw ConfigError(
        "a cache knows each image by its place in its file, so it cannot be used with apply or "
        "from_records, whose records may be others");
  }
  const std::shared_ptr<const Catalog> catalog = catalog_;
  const SourceOptions options = options_;
  detail::Records records = std::move(*this).begin(share || cache, cache && !cache->uses_files(),
                                                   share.value_or(ShareOptions()));
  if (share) records.flow = std::move(records.flow).share(*share);
  add_fetch(records, catalog, options, cache);
  return std::move(records.flow);
}

// Takes the catalogs that an outer Mixture has made of this one's leaves, with its labels.
void Dataset::adopt(std::span<const std::shared_ptr<const Catalog>> leaves) {
  if (dynamic_cast<const detail::Mixture*>(catalog_.get()) == nullptr) {
    if (own_source_ && catalog_ != leaves.front()) {
      throw ConfigError(
          "the labels of a zip or of from_records cannot be changed, so it must name all the "
          "classes of the whole, in the same order");
    }
    catalog_ = leaves.front();
    return;
  }
  catalog_ = std::make_shared<detail::Mixture>(std::vector(leaves.begin(), leaves.end()));
  hand_out(leaves);
}

void Dataset::hand_out(std::span<const std::shared_ptr<const Catalog>> leaves) {
  for (Dataset& part : parts_) {
    const std::size_t count = detail::leaves_of(part.catalog_).size();
    part.adopt(leaves.first(count));
    leaves = leaves.subspan(count);
  }
}

Dataset Dataset::of_parts(std::vector<Dataset> parts, std::vector<double> weights,
                          std::uint64_t length) {
  std::vector<std::shared_ptr<const Catalog>> catalogs;
  for (const Dataset& part : parts) {
    part.check_usable();
    if (part.cache_)
      throw ConfigError(
          "a part cannot have a cache of its own. Put it after the mix or the concat.");
    catalogs.push_back(part.catalog_);
  }
  const auto mixture = std::make_shared<detail::Mixture>(catalogs);
  Dataset whole(mixture, {.num_readers = parts[0].options_.num_readers});
  whole.parts_ = std::move(parts);
  whole.weights_ = std::move(weights);
  whole.mixed_length_ = length;
  whole.hand_out(mixture->parts());
  return whole;
}

Dataset mix_by_weight(std::vector<WeightedDataset> parts, std::uint64_t length) {
  if (parts.empty()) throw ConfigError("there is nothing to mix");
  std::vector<Dataset> datasets;
  std::vector<double> weights;
  for (WeightedDataset& part : parts) {
    datasets.push_back(std::move(part.records));
    weights.push_back(part.weight);
  }
  detail::check_weights(weights);
  return Dataset::of_parts(std::move(datasets), std::move(weights), length);
}

Dataset concat(std::vector<Dataset> parts) {
  if (parts.empty()) throw ConfigError("there is nothing to concat");
  return Dataset::of_parts(std::move(parts), {}, endless);
}

bool detail::DatasetAccess::needs_bytes(const Dataset& records) {
  return records.own_source_ || std::ranges::any_of(records.steps_, &Dataset::Step::needs_bytes) ||
         std::ranges::any_of(records.parts_, needs_bytes);
}

bool detail::DatasetAccess::drops_records(const Dataset& records) {
  return std::ranges::any_of(records.steps_, &Dataset::Step::drops_records);
}

Dataset detail::DatasetAccess::read_otherwise(Dataset records, const CatalogChange& change) {
  records.check_usable();
  std::vector<std::shared_ptr<const Catalog>> leaves;
  std::ranges::transform(leaves_of(records.catalog_), std::back_inserter(leaves), change);
  if (!std::ranges::equal(leaves, leaves_of(records.catalog_))) records.adopt(leaves);
  return records;
}

Dataset detail::DatasetAccess::recode(Dataset records, const Recoding& how) {
  records.check_usable();
  if (records.cache_) throw ConfigError("a cache keeps decoded images, so a map must follow it");
  const std::shared_ptr<const Catalog> stored = records.catalog_;
  const SourceOptions options = records.options_;
  std::vector<std::shared_ptr<const Catalog>> leaves;
  std::ranges::transform(leaves_of(stored), std::back_inserter(leaves), how.catalog);
  Dataset result(stored->has_parts() ? std::make_shared<Mixture>(leaves) : leaves[0], options);
  result.own_epochs_are_mixed_ = records.has_mixed_epochs();

  records.choose_fields(how.fields);
  Records before = std::move(records).begin(/*defers=*/false, /*memory_is_taken=*/false, {});
  if (how.needs_bytes) add_fetch(before, stored, options);
  Records after = how.stages(std::move(before));
  result.own_source_ = std::move(after.flow);
  result.own_fetch_ = std::move(after.fetch);
  return result;
}

Dataset from_records(Flow<Record> records, DataInfo info) {
  Dataset dataset(std::make_shared<HostCatalog>(std::move(info)));
  dataset.own_source_ = std::move(records);
  return dataset;
}

}  // namespace stoker
