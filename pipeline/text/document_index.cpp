#include "stoker/pipeline/text/document_index.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <fmt/format.h>

namespace stoker::text::detail {
namespace {

constexpr std::uint64_t block_records = 512;

std::uint64_t blocks_of(const TokenFile& file) {
  return file.index ? (file.records + block_records - 1) / block_records : 0;
}

// The arrays of Megatron's index.
class MegatronArrays {
 public:
  MegatronArrays(const TokenFile& tokens, const std::stop_token& stop)
      : tokens_(&tokens), index_(*tokens.index, stop) {}

  // The tokens at which `count` documents start. The one after the last starts at the end.
  std::vector<std::uint64_t> starts(std::uint64_t first, std::uint64_t count) const {
    const std::uint64_t all = tokens_->sequences;
    std::vector<std::uint64_t> bounds = read<std::uint64_t>(12 * all + 8 * first, count);
    require(std::ranges::is_sorted(bounds) && bounds.back() <= all);
    const std::uint64_t begin = bounds.front();
    const std::uint64_t end = std::min(bounds.back() + 1, all);
    std::vector<std::uint64_t> offsets = read<std::uint64_t>(4 * all + 8 * begin, end - begin);
    if (bounds.back() == all) offsets.push_back(tokens_->file.size);
    const std::size_t width = size_of(tokens_->dtype);
    require(offsets[0] % width == 0 && (begin > 0 || offsets[0] == 0));
    const std::vector<std::uint32_t> lengths = read<std::uint32_t>(4 * begin, offsets.size() - 1);
    for (std::size_t i = 0; i < lengths.size(); ++i)
      require(offsets[i] <= offsets[i + 1] && offsets[i + 1] - offsets[i] == lengths[i] * width);
    require(offsets.back() <= tokens_->file.size);
    for (std::uint64_t& bound : bounds) bound = offsets[bound - begin] / width;
    return bounds;
  }

 private:
  template <class Number>
  std::vector<Number> read(std::uint64_t offset, std::uint64_t count) const {
    std::vector<Number> numbers(count);
    index_.read(megatron_header_size + offset, std::as_writable_bytes(std::span(numbers)));
    return numbers;
  }

  void require(bool is_sound) const {
    if (is_sound) return;
    throw DataError(fmt::format("{} is damaged: its sequences do not follow one another",
                                tokens_->index->path));
  }

  const TokenFile* tokens_;
  stoker::detail::File index_;
};

}  // namespace

DocumentIndex::DocumentIndex(std::span<const TokenFile> files, std::size_t memory_budget)
    : files_(files), open_(files.size()) {
  std::uint64_t blocks = 0;
  for (const TokenFile& file : files) blocks += blocks_of(file);
  room_ = std::min({blocks * (block_records + 1) * sizeof(std::uint64_t), memory_budget / 16,
                    std::size_t{256} << 20U});
  size_bytes_ = room_ + blocks * sizeof(Slot);
}

DocumentIndex::OpenFile& DocumentIndex::open(std::size_t file) const {
  OpenFile& own = open_[file];
  std::call_once(own.opened, [&] {
    own.slots = std::vector<Slot>(blocks_of(files_[file]));
    try {
      if (!files_[file].file.remote) own.local.emplace(files_[file].file);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): each read reports it.
    }
  });
  return own;
}

void DocumentIndex::read(std::size_t file, std::uint64_t offset, std::span<std::byte> bytes,
                         const std::stop_token& stop) const {
  if (const auto& local = open(file).local) {
    local->read(offset, bytes);
  } else {
    stoker::detail::File(files_[file].file, stop).read(offset, bytes);
  }
}

DocumentIndex::Block DocumentIndex::block_of(std::size_t file, std::uint64_t record,
                                             const std::stop_token& stop) const {
  const TokenFile& tokens = files_[file];
  Block block{.first = record};
  if (!tokens.index) {
    block.own = {record * tokens.record_length,
                 std::min((record + 1) * tokens.record_length, tokens.tokens)};
    block.starts = block.own;
    return block;
  }
  block.first -= record % block_records;
  Slot& slot = open(file).slots[record / block_records];
  if (const auto* kept = slot.starts.load(std::memory_order_acquire)) {
    block.starts = *kept;
    return block;
  }
  block.own = MegatronArrays(tokens, stop)
                  .starts(block.first, std::min(block_records, tokens.records - block.first) + 1);
  block.starts = block.own;
  const std::scoped_lock lock(mutex_);
  if (room_ >= block.starts.size_bytes() && slot.starts.load() == nullptr) {
    room_ -= block.starts.size_bytes();
    slot.starts.store(&kept_.emplace_back(block.own), std::memory_order_release);
  }
  return block;
}

std::uint64_t DocumentIndex::start_of_block(std::size_t file, std::uint64_t block,
                                            const std::stop_token& stop) const {
  std::atomic<std::uint64_t>& known = open_[file].slots[block].start_mark;
  std::uint64_t mark = known.load(std::memory_order_relaxed);
  if (mark == 0) {
    mark = MegatronArrays(files_[file], stop).starts(block * block_records, 1)[0] + 1;
    known.store(mark, std::memory_order_relaxed);
  }
  return mark - 1;
}

DocumentIndex::Block DocumentIndex::block_at(std::size_t file, std::uint64_t token,
                                             std::uint64_t extra,
                                             const std::stop_token& stop) const {
  const TokenFile& tokens = files_[file];
  if (!tokens.index) return block_of(file, token / (tokens.record_length + extra), stop);
  const auto later = std::views::iota(std::uint64_t{1}, std::uint64_t{open(file).slots.size()});
  const auto after = std::ranges::partition_point(later, [&](std::uint64_t block) {
    return start_of_block(file, block, stop) + extra * block * block_records <= token;
  });
  return block_of(file, static_cast<std::uint64_t>(after - later.begin()) * block_records, stop);
}

}  // namespace stoker::text::detail
