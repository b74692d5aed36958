#include "stoker/pipeline/lc0/chunk_catalog.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/file_sharding.h"
#include "stoker/pipeline/io/content_sample.h"
#include "stoker/pipeline/lc0/chunk_reader.h"
#include "stoker/pipeline/lc0/chunk_watcher.h"
#include "stoker/pipeline/lc0/format.h"
#include "stoker/pipeline/lc0/settings.h"
#include "stoker/runtime/sources.h"

namespace stoker::lc0::detail {
namespace {

using stoker::detail::FileList;
using stoker::detail::ReadPlan;

class ChunkCatalog final : public Catalog {
 public:
  /// `options` have been checked.
  ChunkCatalog(std::shared_ptr<const std::vector<ChunkFile>> chunks, Choice options)
      : all_(std::move(chunks)), options_(std::move(options)) {
    info_ = {.format = "lc0", .encoding = &encoding(), .holds_out_files = true};
    may_have_labels_ = false;
    const Selection selection = selection_of(options_);
    for (const std::size_t i : choose_chunks(*all_, selection, nullptr)) {
      files_.push_back(chosen_.emplace_back(&(*all_)[i])->file);
    }
    if (options_.lc0.watch)
      watcher_ = std::make_unique<ChunkWatcher>(options_.data, selection, chosen_);
  }

  bool has_shards() const override { return true; }
  std::string_view file_noun() const override { return "chunk"; }

  std::string_view compression(std::size_t file) const override {
    try {
      const ChunkFile& own = chunk(file);
      return own.damage || own.file.size == 0 ? "" : to_string(chunk_compression(own.open()));
    } catch (const DataError&) {
      return "";
    }
  }

  Location locate(const Identity& identity, std::uint64_t offset) const override {
    if (!watcher_) return Catalog::locate(identity, offset);
    const auto entry = watcher_->at(identity.file);
    return {entry ? entry->chunk.file.path : "a deleted chunk", identity.record, offset};
  }

  stoker::detail::Records read(const ReadPlan& plan) const override;

  const std::shared_ptr<const std::vector<ChunkFile>>& all() const noexcept { return all_; }
  const ChunkFile& chunk(std::size_t index) const { return *chosen_.at(index); }
  const Choice& options() const noexcept { return options_; }
  ChunkWatcher& watcher() const noexcept { return *watcher_; }

 private:
  std::shared_ptr<const std::vector<ChunkFile>> all_;
  Choice options_;
  std::vector<const ChunkFile*> chosen_;
  std::unique_ptr<ChunkWatcher> watcher_;
};

class ChunkSource : public FileSource<Record> {
 public:
  ChunkSource(std::shared_ptr<const ChunkCatalog> catalog, const ReadPlan& plan)
      : catalog_(std::move(catalog)),
        reading_{.options = catalog_->options().lc0,
                 .packed = plan.packed,
                 .limits = catalog_->options().limits},
        interleave_(plan.source.interleave) {}

  std::string name() const override { return catalog_->name(); }
  std::string fingerprint() const override {
    return catalog_->fingerprint() + sampling_fingerprint(reading_.options);
  }

  // Watched chunks come and go, so no sample of them would stay the same.
  std::vector<std::uint64_t> content_hashes() const override {
    if (reading_.options.watch) return {};
    return stoker::detail::sample_content(
        catalog_->files(), [this](std::size_t index) { return catalog_->chunk(index).open(); });
  }

  // As a rule a chunk is inflated, sampled and let go in one call. Only those with a slot can stay.
  std::size_t prepare(std::size_t budget) override {
    const std::size_t held =
        std::clamp<std::size_t>(files(), 16, std::max<std::size_t>(interleave_, 16));
    reading_.whole_limit = std::min(budget / 4 / held, std::size_t{32} << 20U);
    pool_.emplace(PoolOptions{.max_idle_bytes = std::min(budget / 32, std::size_t{64} << 20U)});
    return 0;
  }

  std::size_t files() const override { return catalog_->files().size(); }

  std::unique_ptr<Reader<Record>> open(std::size_t file, std::uint64_t epoch) const override {
    return reader_of(catalog_->chunk(file), file, epoch);
  }

 protected:
  const ChunkCatalog& catalog() const noexcept { return *catalog_; }

  std::unique_ptr<Reader<Record>> reader_of(const ChunkFile& chunk, std::uint64_t key,
                                            std::uint64_t epoch) const {
    constexpr auto purpose = static_cast<std::uint64_t>(stoker::detail::Purpose::sampling);
    return make_chunk_reader(chunk, reading_, {catalog_->options().seed, purpose, key, epoch},
                             *pool_);
  }

 private:
  std::shared_ptr<const ChunkCatalog> catalog_;
  ChunkReading reading_;
  std::size_t interleave_;
  mutable std::optional<BufferPool> pool_;
};

// Workers look at different moments, so a chunk is dealt out by its own key, and not by its place.
class WatchedSource final : public ChunkSource, public stoker::detail::ChangingFiles {
 public:
  WatchedSource(std::shared_ptr<const ChunkCatalog> catalog, const ReadPlan& plan)
      : ChunkSource(std::move(catalog), plan), share_(plan.files) {}

  std::string fingerprint() const override {
    const Choice& options = catalog().options();
    return fmt::format("lc0:watched:{}-{}:worker-{}-of-{}{}",
                       options.is_training ? "without" : "only", options.validation_split,
                       share_.task, share_.workers, sampling_fingerprint(options.lc0));
  }

  // A list that changes can pass a worker by for some epochs more than a fixed one.
  std::uint64_t cycle() const override { return share_.workers == 1 ? 1 : 64 * share_.workers; }

  std::unique_ptr<Reader<Record>> open(std::size_t file, std::uint64_t epoch) const override {
    const auto entry = catalog().watcher().at(static_cast<std::uint32_t>(file));
    if ((entry->key % share_.workers + epoch) % share_.workers != share_.task) {
      return stoker::detail::empty_reader();
    }
    return reader_of(entry->chunk, entry->key, epoch);
  }

  // Where epochs are very short, it rests for ten times as long as a look took.
  std::shared_ptr<const FileList> look(const std::stop_token& stop) override {
    const auto began = std::chrono::steady_clock::now();
    if (latest_ && began < next_look_) return latest_;
    try {
      const auto found = catalog().watcher().look(stop);
      if (found->keys.empty()) {
        throw DataError("the data set is empty: no chunk of " + name() + " is complete");
      }
      if (!latest_ || found->keys != latest_->keys) latest_ = found;
    } catch (const Error&) {
      // A folder may be deleted under it. If the last list's chunks are gone, their readers say so.
      if (!latest_) throw;
    }
    const auto ended = std::chrono::steady_clock::now();
    next_look_ = ended + 10 * (ended - began);
    return latest_;
  }

  std::shared_ptr<const FileList> find(std::span<const std::uint64_t> keys) override {
    return latest_ = catalog().watcher().find(keys);
  }

 private:
  stoker::detail::FileShare share_;
  std::shared_ptr<const FileList> latest_;
  std::chrono::steady_clock::time_point next_look_;
};

stoker::detail::Records ChunkCatalog::read(const ReadPlan& plan) const {
  auto self = std::static_pointer_cast<const ChunkCatalog>(shared_from_this());
  const std::shared_ptr<FileSource<Record>> source =
      watcher_
          ? std::make_shared<WatchedSource>(std::move(self), plan)
          : shard_files(std::make_shared<ChunkSource>(std::move(self), plan), *this, plan.files);
  return {from_files(source, plan.source)};
}

}  // namespace

std::shared_ptr<const Catalog> open_chunks(std::vector<DataFile> files,
                                           const OpenOptions& options) {
  const Location first{.file = files.at(0).path};
  const auto chunks = std::make_shared<const std::vector<ChunkFile>>(list_chunks(std::move(files)));
  if (chunks->empty()) throw DataError(first, "the data set is empty: it has no Lc0 chunks");
  return std::make_shared<ChunkCatalog>(chunks, Choice{.limits = options.limits});
}

std::shared_ptr<const Catalog> part_of(const Catalog& chunks, const Choice& options) {
  const auto& all = dynamic_cast<const ChunkCatalog&>(chunks).all();
  auto part = std::make_shared<ChunkCatalog>(all, options);
  if (!part->files().empty() || all->empty()) return part;
  throw ConfigError(fmt::format(
      "validation_split={} holds out none of the chunks, of which there are too few. Raise it, or "
      "add games.",
      options.validation_split));
}

std::size_t count_chosen(const Choice& options, const Catalog& data) {
  const auto* catalog = dynamic_cast<const ChunkCatalog*>(&data);
  if (catalog == nullptr) return 0;
  const std::vector<ChunkFile>& all = *catalog->all();
  const auto counts = [&](std::size_t i) {
    return !all[i].damage && (!options.lc0.watch || is_complete(all[i]));
  };
  return choose_chunks(all, selection_of(options), counts).size();
}

}  // namespace stoker::lc0::detail
