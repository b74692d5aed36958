#include "stoker/pipeline/formats/file_sharding.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace stoker::detail {
namespace {

// Each file's group. The largest file goes first, each to the group with the fewest bytes.
std::vector<std::size_t> groups_of(std::span<const DataFile> files, std::size_t workers) {
  std::vector<std::size_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return files[i].size; });

  using Load = std::pair<std::uint64_t, std::size_t>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> lightest;
  for (std::size_t group = 0; group < std::min(workers, files.size()); ++group) {
    lightest.emplace(0, group);
  }
  std::vector<std::size_t> groups(files.size());
  for (const std::size_t file : order) {
    const auto [bytes, group] = lightest.top();
    lightest.pop();
    // A command's output has no size.
    lightest.emplace(bytes + std::max<std::uint64_t>(files[file].size, 1), group);
    groups[file] = group;
  }
  return groups;
}

class AnothersFile final : public Reader<Record> {
 public:
  bool read(RecordSink<Record>& /*out*/) override { return false; }
};

class DealtFiles final : public FileSource<Record> {
 public:
  DealtFiles(std::shared_ptr<FileSource<Record>> all, const Catalog& catalog, FileShare share)
      : all_(std::move(all)), groups_(groups_of(catalog.files(), share.workers)), share_(share) {}

  std::string name() const override { return all_->name(); }
  std::string fingerprint() const override { return all_->fingerprint() + worker_mark(); }
  bool is_same_data(std::string_view saved) const override {
    const std::string mark = worker_mark();
    return saved.ends_with(mark) && all_->is_same_data(saved.substr(0, saved.size() - mark.size()));
  }
  std::vector<std::uint64_t> content_hashes() const override { return all_->content_hashes(); }
  std::size_t prepare(std::size_t budget) override { return all_->prepare(budget); }
  std::size_t files() const override { return all_->files(); }
  std::uint64_t cycle() const override { return share_.workers; }
  bool has_heavy_readers() const override { return all_->has_heavy_readers(); }

  std::unique_ptr<Reader<Record>> open(std::size_t file, std::uint64_t epoch) const override {
    if ((groups_[file] + epoch) % share_.workers == share_.task) return all_->open(file, epoch);
    return empty_reader();
  }

 private:
  std::string worker_mark() const {
    return fmt::format(":worker-{}-of-{}", share_.task, share_.workers);
  }

  std::shared_ptr<FileSource<Record>> all_;
  std::vector<std::size_t> groups_;
  FileShare share_;
};

}  // namespace

std::shared_ptr<FileSource<Record>> shard_files(std::shared_ptr<FileSource<Record>> source,
                                                const Catalog& catalog, const FileShare& share) {
  if (share.workers == 1) return source;
  return std::make_shared<DealtFiles>(std::move(source), catalog, share);
}

std::unique_ptr<Reader<Record>> empty_reader() {
  return std::make_unique<AnothersFile>();
}

}  // namespace stoker::detail
