#include "stoker/pipeline/formats/shards.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "stoker/pipeline/formats/file_sharding.h"
#include "stoker/pipeline/formats/indexing_reader.h"
#include "stoker/pipeline/io/content_sample.h"
#include "stoker/runtime/sources.h"

namespace stoker::detail {
namespace {

// What a source of either kind needs of its catalog and its budget.
template <class Base>
class ShardSource : public CatalogSource<Base> {
 public:
  using CatalogSource<Base>::CatalogSource;

  std::vector<std::uint64_t> content_hashes() const override {
    return sample_content(shards().files());
  }

  void fetch(Record& record, const Identity& identity, const std::stop_token& stop) const {
    shards().fetch(shards().files()[identity.file], record, pool(), stop);
  }

 protected:
  const ShardCatalog& shards() const { return static_cast<const ShardCatalog&>(this->catalog()); }
  BufferPool& pool() const { return *pool_; }
  void make_pool(std::size_t budget) {
    pool_.emplace(PoolOptions{.max_idle_bytes = std::min(budget / 32, std::size_t{128} << 20U)});
  }

 private:
  mutable std::optional<BufferPool> pool_;
};

class ShardsInTurns final : public ShardSource<FileSource<Record>> {
 public:
  ShardsInTurns(std::shared_ptr<const Catalog> catalog, ReadPlan plan, Stepping stepping)
      : ShardSource(std::move(catalog)), plan_(std::move(plan)), stepping_(stepping) {}

  std::size_t prepare(std::size_t budget) override {
    const std::size_t open_files = open_lanes(std::min(plan_.source.interleave, files()));
    // In a shuffle window, the last record of a block outlives the others, so that the blocks take
    // up to eight times what the records do.
    const std::size_t for_blocks = std::min(budget / 16, std::size_t{256} << 20U);
    const std::size_t held = std::max<std::size_t>(plan_.held_records, 1);
    tuning_ = {
        .stepping = stepping_,
        .unwanted_bytes = unwanted_bytes(),
        .length_that_fits = budget / (plan_.memory_is_taken ? 16 : 2) /
                            std::max<std::size_t>(plan_.window_records.value_or(SIZE_MAX), 1),
        .whole_limit = std::min(budget / 8 / open_files, std::size_t{32} << 20U),
        .share_limit = for_blocks / 8 / held,
        .limits = shards().limits(),
        .passed_over = plan_.passed_over};
    make_pool(budget);
    return 0;
  }

  std::size_t files() const override { return shards().files().size(); }

  std::unique_ptr<Reader<Record>> open(std::size_t file, std::uint64_t /*epoch*/) const override {
    const DataFile& shard = shards().files()[file];
    const IndexStore* store = shards().index_store();
    if (!tuning_.steps_over_small() || store == nullptr || shard.remote ||
        compression_of(shard) != Compression::none)
      return shards().reader(shard, tuning_, pool());
    const auto make_reader = [this, &shard](std::atomic<std::uint64_t>* passed_over) {
      ReaderTuning tuning = tuning_;
      tuning.passed_over = passed_over;
      return shards().reader(shard, tuning, pool());
    };
    return make_indexing_reader(shard, *store, make_reader, tuning_);
  }

  std::size_t largest_known_record() const override {
    std::size_t largest = 0;
    for (const Record& sample : shards().info().samples)
      largest = std::max(largest, sample.bytes.size());
    return largest;
  }

 private:
  std::size_t unwanted_bytes() const {
    const std::vector<Record>& samples = shards().info().samples;
    if (!plan_.defer_large || samples.empty()) return 0;
    std::size_t bytes = 0;
    for (const Record& sample : samples) bytes += sample.bytes.size();
    return bytes / samples.size() * (plan_.share.worker_replicas - 1);
  }

  ReadPlan plan_;
  Stepping stepping_;

  ReaderTuning tuning_;
};

class IndexedShards final : public ShardSource<IndexedSource<Record>> {
 public:
  /// The plan's `stop` cancels the indexing too.
  IndexedShards(std::shared_ptr<const Catalog> catalog, const ReadPlan& plan)
      : ShardSource(std::move(catalog)),
        stop_(plan.stop),
        indexes_(shards().files().size()),
        first_step_(indexes_.size() * plan.share.task / plan.share.worker_replicas),
        firsts_{0} {}

  std::size_t index_steps() const override { return indexes_.size(); }

  // Workers begin at different files, and so find most of the others' indexes in the store.
  void build_index(std::size_t step, const std::stop_token& stop) override {
    std::stop_source either;
    const auto pass_on = [&either] { either.request_stop(); };
    const std::stop_callback from_pipeline(stop, pass_on);
    const std::stop_callback from_opener(stop_, pass_on);
    const std::size_t file = (first_step_ + step) % indexes_.size();
    indexes_[file] = shards().index(file, either.get_token());
  }

  std::size_t prepare(std::size_t budget) override {
    for (const auto& file : indexes_) firsts_.push_back(firsts_.back() + file->places.size());
    make_pool(budget);
    return size() * sizeof(ShardIndex::Place);
  }

  std::uint64_t size() const override { return firsts_.back(); }

  Identity identify(std::uint64_t index) const override {
    const auto first = std::ranges::upper_bound(firsts_, index) - 1;
    return {.file = static_cast<std::uint32_t>(first - firsts_.begin()), .record = index - *first};
  }

  Record get(std::uint64_t index, const std::stop_token& /*stop*/) const override {
    const Identity identity = identify(index);
    const ShardIndex& file = *indexes_[identity.file];
    if (const auto bad = file.bad_records.find(identity.record); bad != file.bad_records.end()) {
      std::rethrow_exception(bad->second);
    }
    const ShardIndex::Place& place = file.places[identity.record];
    return {.offset = place.offset, .unfetched = place.length};
  }

 private:
  std::stop_token stop_;
  std::vector<std::shared_ptr<const ShardIndex>> indexes_;
  std::size_t first_step_;
  std::vector<std::uint64_t> firsts_;
};

}  // namespace

ShardCatalog::ShardCatalog(std::vector<DataFile> files, DataInfo info, const Limits& limits)
    : limits_(limits) {
  files_ = std::move(files);
  info_ = std::move(info);
}

bool ShardCatalog::can_permute() const {
  return std::ranges::all_of(files_, [](const DataFile& file) {
    return can_seek(file) && compression_of(file) == Compression::none;
  });
}

Records ShardCatalog::read(const ReadPlan& plan) const {
  SourceOptions options = suited_to(*this, plan.source);
  if (plan.indexed) {
    const auto source = std::make_shared<IndexedShards>(shared_from_this(), plan);
    options.execution = Execution::compute;  // Only fetching touches the files.
    return {from_index(source, options), std::bind_front(&IndexedShards::fetch, source)};
  }
  const Stepping stepping = stepping_for(plan);
  const auto source = std::make_shared<ShardsInTurns>(shared_from_this(), plan, stepping);
  Records records{from_files(shard_files(source, *this, plan.files), options)};
  if (stepping != Stepping::never) records.fetch = std::bind_front(&ShardsInTurns::fetch, source);
  return records;
}

Stepping ShardCatalog::stepping_for(const ReadPlan& plan) const {
  if (plan.defer_large) return Stepping::to_save_reading;
  const bool large = std::ranges::any_of(
      info_.samples, [](const Record& record) { return record.bytes.size() >= large_record; });
  return large && plan.window_records && !files_.front().remote &&
                 compression_of(files_.front()) == Compression::none
             ? Stepping::to_read_in_parallel
             : Stepping::never;
}

void ShardCatalog::take_samples(const std::stop_token& stop, std::size_t wanted) {
  constexpr std::size_t most_files = 16;
  constexpr std::size_t most_calls = 256;
  constexpr std::size_t most_bytes = std::size_t{8} << 20U;  // They are kept outside any budget.
  std::size_t kept_bytes = 0;
  BufferPool pool;
  for (const DataFile& file : std::span(files_).first(std::min(files_.size(), most_files))) {
    if (stop.stop_requested()) throw Cancelled("opening the data was cancelled");
    const auto in = reader(file, {.limits = limits_}, pool);
    ReadBlock<Record> block;
    Identity next;
    try {
      for (std::size_t call = 0; call < most_calls && block.records.size() < wanted; ++call) {
        RecordSink<Record> sink(block, next, block.records.bytes + 4096, stop);
        if (!in->read(sink) || block.records.bytes > most_bytes) break;
        // To get past such a record can take gigabytes of a stream.
        if (block.records.size() > 0 && (block.resume_offsets.back() & at_refused) != 0) break;
      }
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a pipeline reports it in order.
    }
    for (Element<Record>& element : block.records.elements) {
      if (Record* record = element.value())
        kept_bytes += info_.samples.emplace_back(std::move(*record)).bytes.size();
      if (info_.samples.size() == wanted || kept_bytes > most_bytes) return;
    }
  }
}

ShardIndex ShardCatalog::index_of(const DataFile& file, const std::stop_token& stop) const {
  BufferPool pool;
  std::atomic<std::uint64_t> passed_over = 0;
  const auto in = reader(file,
                         {.stepping = Stepping::to_index,

                          .share_limit = SIZE_MAX,
                          .limits = limits_,
                          .passed_over = &passed_over},
                         pool);
  ShardIndex index;
  Identity next;
  for (bool more = true; more && !stop.stop_requested();) {
    ReadBlock<Record> block;
    RecordSink<Record> sink(block, next, usual_block_bytes, stop);
    try {
      more = in->read(sink);
    } catch (const DataError&) {
      block.records.add_failure(next, std::current_exception());
      more = false;
    }
    for (Element<Record>& element : block.records.elements) {
      ShardIndex::Place& place = index.places.emplace_back();
      if (const Record* record = element.value()) {
        place = {record->offset, record->unfetched + record->bytes.size()};
      } else {
        index.bad_records.emplace(element.identity.record, element.error());
      }
    }
  }
  if (stop.stop_requested()) throw Cancelled("the pipeline was cancelled");
  index.places.shrink_to_fit();
  index.passed_over = passed_over;
  return index;
}

std::shared_ptr<const ShardIndex> ShardCatalog::index(std::size_t file,
                                                      const std::stop_token& stop) const {
  if (stop.stop_requested()) throw Cancelled("the pipeline was cancelled");
  if (const std::scoped_lock lock(mutex_); file < indexes_.size() && indexes_[file])
    return indexes_[file];
  const DataFile& shard = files_[file];
  const std::optional<ShardStamp> stamp = store_ ? IndexStore::stamp_of(shard) : std::nullopt;
  std::optional<ShardIndex> index = stamp ? store_->find(shard, *stamp) : std::nullopt;
  if (!index) {
    index = index_of(shard, stop);
    if (stamp) store_->keep(shard, *stamp, *index);
  }
  auto shared = std::make_shared<const ShardIndex>(*std::move(index));
  const std::scoped_lock lock(mutex_);
  indexes_.resize(files_.size());
  return indexes_[file] = std::move(shared);
}

}  // namespace stoker::detail
