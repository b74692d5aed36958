#include "stoker/pipeline/io/remote/remote_reader.h"

#include <algorithm>

#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

// Two reads of a decompressor's.
constexpr std::size_t longest_front = std::size_t{256} << 10U;
// These bytes take about as long as a new connection would.
constexpr std::uint64_t longest_gap = std::uint64_t{512} << 10U;
constexpr std::uint64_t shortest_range = std::uint64_t{16} << 10U;
constexpr std::uint64_t run_that_streams = std::uint64_t{1} << 20U;

}  // namespace

std::size_t RemoteReader::read(std::uint64_t offset, std::span<std::byte> out, Access access) {
  const std::uint64_t size = remote_->facts().size.value_or(RemoteFile::to_the_end);
  out = out.first(std::min<std::uint64_t>(out.size(), size - std::min(offset, size)));
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock && remote_->can_seek()) return RemoteReader(remote_, stop_).read(offset, out, access);
  if (!lock) lock.lock();

  std::size_t filled = 0;
  if (offset < front_.size()) {
    filled = std::min<std::size_t>(out.size(), front_.size() - offset);
    std::ranges::copy(std::span(front_).subspan(offset, filled), out.data());
  }
  if (filled == out.size()) return filled;
  try {
    move_to(offset + filled);
    if (failure_) std::rethrow_exception(failure_);
    while (filled < out.size() && !ended_) filled += pull(out.subspan(filled), access);
  } catch (const Error&) {
    transfer_.reset();
    failure_ = std::current_exception();
    if (filled == 0) throw;
  }
  return filled;
}

void RemoteReader::move_to(std::uint64_t offset) {
  const bool within_reach = transfer_ && offset < transfer_end_ && offset - position_ < longest_gap;
  if (offset < position_ || (offset > position_ && remote_->can_seek() && !within_reach)) {
    transfer_.reset();
    position_ = last_jump_ = remote_->can_seek() ? offset : 0;
    ended_ = false;
    failure_ = nullptr;
    front_.clear();
  }
  std::vector<std::byte> passed(std::min(offset - position_, longest_gap / 8));
  while (position_ < offset && !ended_ && !failure_) {
    const std::size_t count = std::min<std::uint64_t>(passed.size(), offset - position_);
    pull(std::span(passed).first(count), Access::sequential);
  }
}

std::size_t RemoteReader::pull(std::span<std::byte> out, Access access) {
  if (!transfer_) {
    transfer_end_ = end_of_next_transfer(out.size(), access);
    transfer_ = remote_->open(position_, transfer_end_, stop_);
  }
  const std::size_t count = transfer_->read(out);
  if (front_.size() == position_ && position_ + out.size() <= longest_front) {
    front_.insert(front_.end(), out.data(), out.data() + count);
  } else {
    front_ = std::vector<std::byte>();
  }
  position_ += count;
  ended_ = count == 0;
  if (ended_ || position_ == transfer_end_) transfer_.reset();
  return count;
}

// A transfer that is given up costs its connection. So after a jump it asks for little more than is
// wanted, until the reads have shown that they go straight on.
std::uint64_t RemoteReader::end_of_next_transfer(std::size_t wanted, Access access) const {
  if (!remote_->can_seek()) return RemoteFile::to_the_end;
  const std::uint64_t size = *remote_->facts().size;
  const std::uint64_t run = position_ - last_jump_;
  if (run >= run_that_streams || (access == Access::sequential && last_jump_ == 0)) return size;
  const std::uint64_t least = access == Access::sequential ? std::max(run, shortest_range) : 0;
  return std::min(size, position_ + std::max<std::uint64_t>(wanted, least));
}

std::size_t RemoteReader::size_bytes() const {
  const std::scoped_lock lock(mutex_);
  return front_.capacity() + (transfer_ ? transfer_->size_bytes() : 0);
}

}  // namespace stoker::detail
