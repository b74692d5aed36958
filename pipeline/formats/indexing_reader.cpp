#include "stoker/pipeline/formats/indexing_reader.h"

#include <chrono>
#include <optional>
#include <utility>

namespace stoker::detail {
namespace {

class IndexingReader final : public Reader<Record> {
 public:
  IndexingReader(const DataFile& file, const IndexStore& store, MakeReader make_reader,
                 const ReaderTuning& tuning)
      : file_(&file),
        store_(&store),
        make_reader_(std::move(make_reader)),
        total_(tuning.passed_over),
        unwanted_bytes_(tuning.unwanted_bytes) {}

  // Both ways of reading give the same offsets, so either can go on from the other's.
  bool seek(std::uint64_t offset) override {
    start_ = offset;
    return true;
  }

  bool read(RecordSink<Record>& out) override {
    if (!std::exchange(is_open_, true)) open(out.record());
    return own_ ? read_file(out) : read_index(out);
  }

  std::size_t size_bytes() const override {
    return (index_.places.capacity() * sizeof(ShardIndex::Place)) + (own_ ? own_->size_bytes() : 0);
  }

 private:
  std::uint64_t end_of(const ShardIndex::Place& place) const noexcept {
    return place.offset + place.length + store_->framing();
  }

  void open(std::uint64_t first) {
    const auto began = std::chrono::steady_clock::now();
    stamp_ = IndexStore::stamp_of(*file_);
    const bool is_slow =
        std::chrono::steady_clock::now() - began > 3 * slow_step;  // It reads thrice.
    if (is_slow && unwanted_bytes_ < worth_a_request) stamp_.reset();
    std::optional<ShardIndex> found = stamp_ ? store_->find(*file_, *stamp_) : std::nullopt;
    if (found && (first == 0 ||
                  (first <= found->places.size() && end_of(found->places[first - 1]) == start_))) {
      index_ = *std::move(found);
      if (first == 0) count(index_.passed_over);
      return;
    }
    own_ = make_reader_(&passed_over_);
    if (first == 0) return;
    own_->seek(start_);
    stamp_.reset();
  }

  void count(std::uint64_t passed_over) const noexcept {
    if (total_ != nullptr) *total_ += passed_over;
  }

  bool read_index(RecordSink<Record>& out) const {
    while (out.record() < index_.places.size() && !out.full()) {
      const ShardIndex::Place& place = index_.places[out.record()];
      out.add({.offset = place.offset, .unfetched = place.length}, end_of(place));
    }
    return out.record() < index_.places.size();
  }

  bool read_file(RecordSink<Record>& out) {
    const std::size_t before = out.added().records.size();
    const bool has_more = own_->read(out);
    const std::uint64_t passed_over = passed_over_.exchange(0);
    count(passed_over);
    index_.passed_over += passed_over;
    const ReadBlock<Record>& block = out.added();
    for (std::size_t i = before; stamp_ && i < block.records.size(); ++i) {
      if (const Record* record = std::get_if<Record>(&block.records.elements[i].content)) {
        index_.places.push_back(
            {record->offset, block.resume_offsets[i] - record->offset - store_->framing()});
      } else {
        stamp_.reset();
      }
    }
    if (!has_more && stamp_) store_->keep(*file_, *stamp_, index_);
    return has_more;
  }

  const DataFile* file_;
  const IndexStore* store_;
  MakeReader make_reader_;
  std::atomic<std::uint64_t>* total_;
  std::size_t unwanted_bytes_;
  std::uint64_t start_ = 0;
  bool is_open_ = false;
  /// It is dropped once this pass can give no index.
  std::optional<ShardStamp> stamp_;
  ShardIndex index_;
  std::atomic<std::uint64_t> passed_over_ = 0;
  std::unique_ptr<Reader<Record>> own_;
};

}  // namespace

std::unique_ptr<Reader<Record>> make_indexing_reader(const DataFile& file, const IndexStore& store,
                                                     MakeReader make_reader,
                                                     const ReaderTuning& tuning) {
  return std::make_unique<IndexingReader>(file, store, std::move(make_reader), tuning);
}

}  // namespace stoker::detail
