#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/result.h>

#include "stoker/pipeline/io/file.h"

namespace stoker::detail {

/// One of Stoker's files, as Arrow reads it. One thread at a time may use it.
///
/// No exception may pass through Arrow. So a read that fails keeps its own, and `guarded` throws it
/// in place of whatever Arrow has made of the failure.
// NOLINTNEXTLINE(misc-multiple-inheritance): the bases are those of Arrow's class.
class InputFile final : public arrow::io::RandomAccessFile {
 public:
  /// The file and the pool must outlive it.
  InputFile(const DataFile& file, std::stop_token stop, arrow::MemoryPool& pool)
      : listed_(&file), stop_(std::move(stop)), pool_(&pool) {
    if (!file.remote) local_.emplace(file, stop_);
  }

  /// Calls `action`, and turns what Arrow throws into a DataError.
  template <class Action>
  auto guarded(const Action& action) {
    try {
      return action();
    } catch (const std::exception& error) {
      if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
      if (dynamic_cast<const Error*>(&error) != nullptr) throw;
      throw DataError(std::string("the table is damaged or cut short: ") + error.what());
    }
  }

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Result<std::int64_t> GetSize() override { return size(); }
  arrow::Status Seek(std::int64_t position) override {
    if (position < 0 || position > size()) return arrow::Status::IOError("it points past its end");
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<std::int64_t> Read(std::int64_t count, void* out) override {
    count = std::clamp<std::int64_t>(count, 0, size() - position_);
    try {
      read({static_cast<std::byte*>(out), static_cast<std::size_t>(count)});
    } catch (...) {
      failure_ = std::current_exception();
      return arrow::Status::IOError("the read failed");
    }
    position_ += count;
    return count;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t count) override {
    count = std::clamp<std::int64_t>(count, 0, size() - position_);
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> bytes,
                          arrow::AllocateBuffer(count, pool_));
    ARROW_RETURN_NOT_OK(Read(count, bytes->mutable_data()));
    return bytes;
  }

  std::int64_t size() const noexcept { return static_cast<std::int64_t>(listed_->size); }

 private:
  // A remote file is opened for each read, so that it is asked for just that range. Headers and
  // short columns come in runs, so a small read takes a little more.
  void read(std::span<std::byte> out) {
    constexpr std::size_t shortest = std::size_t{16} << 10U;
    const auto offset = static_cast<std::uint64_t>(position_);
    if (local_ || out.size() >= shortest) {
      local_ ? local_->read(offset, out) : File(*listed_, stop_).read(offset, out);
      return;
    }
    if (offset < near_offset_ || offset + out.size() > near_offset_ + near_.size()) {
      std::vector<std::byte> bytes(std::min<std::uint64_t>(shortest, listed_->size - offset));
      File(*listed_, stop_).read(offset, bytes);
      near_ = std::move(bytes);
      near_offset_ = offset;
    }
    std::ranges::copy(std::span(near_).subspan(offset - near_offset_, out.size()), out.begin());
  }

  const DataFile* listed_;
  std::stop_token stop_;
  arrow::MemoryPool* pool_;
  std::optional<File> local_;
  std::int64_t position_ = 0;
  std::vector<std::byte> near_;
  std::uint64_t near_offset_ = 0;
  std::exception_ptr failure_;
};

/// For use within `InputFile::guarded`.
inline void check(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}
template <class T>
T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace stoker::detail
