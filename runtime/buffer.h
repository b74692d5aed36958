#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace stoker {

/// Where a pool gets its memory: pinned pages for a GPU, for instance. Called from any thread, and
/// for as long as any buffer lives.
class Allocator {
 public:
  virtual ~Allocator() = default;
  /// Returns memory aligned to at least 64 bytes, or throws.
  virtual void* allocate(std::size_t size) = 0;
  virtual void deallocate(void* memory, std::size_t size) noexcept = 0;
  /// The bytes that the live allocations take beyond their sizes, which the memory budget counts.
  virtual std::size_t overhead() const noexcept { return 0; }
};

namespace detail {

class FreeLists;

struct Block {
  std::atomic<std::size_t> references = 1;
  std::byte* memory = nullptr;
  std::size_t capacity = 0;
  std::shared_ptr<FreeLists> home;  // Null for a block that came from no pool.
};

void release(Block* block) noexcept;

}  // namespace detail

/// A run of bytes with shared ownership. Copies and slices view the same memory, which goes back to
/// its pool with the last of them, on any thread, even after the pool is gone.
class Buffer {
 public:
  Buffer() = default;
  /// Uninitialised memory from the heap, aligned to 16 bytes.
  explicit Buffer(std::size_t size);
  static Buffer copy_of(std::span<const std::byte> bytes);
  static Buffer copy_of(std::string_view text) { return copy_of(std::as_bytes(std::span(text))); }

  Buffer(const Buffer& other) noexcept : Buffer(other.block_, other.data_, other.size_) {
    if (block_ != nullptr) block_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Buffer(Buffer&& other) noexcept
      : Buffer(std::exchange(other.block_, nullptr), std::exchange(other.data_, nullptr),
               std::exchange(other.size_, 0)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(block_, other.block_);
    data_ = other.data_;
    size_ = other.size_;
    return *this;
  }
  ~Buffer() {
    if (block_ != nullptr && block_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      detail::release(block_);
    }
  }

  std::byte* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return size_; }
  std::size_t size_bytes() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  std::span<std::byte> span() const noexcept { return {data_, size_}; }
  std::string_view text() const noexcept { return {reinterpret_cast<const char*>(data_), size_}; }

  /// The range must lie within the buffer.
  Buffer slice(std::size_t offset, std::size_t size) const& noexcept {
    return Buffer(*this).slice(offset, size);
  }
  Buffer slice(std::size_t offset, std::size_t size) && noexcept {
    data_ += offset;
    size_ = size;
    return std::move(*this);
  }

 private:
  friend class BufferPool;
  Buffer(detail::Block* block, std::byte* data, std::size_t size) noexcept
      : block_(block), data_(data), size_(size) {}

  detail::Block* block_ = nullptr;
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

struct PoolOptions {
  /// Returned buffers are kept for reuse up to this many bytes, and freed beyond.
  std::size_t max_idle_bytes = std::size_t{256} << 20U;
  /// By default the heap, with huge pages for large buffers.
  std::shared_ptr<Allocator> allocator;
};

/// Hands out uninitialised, 64-byte aligned buffers and takes them back without a lock. It never
/// waits: when no buffer is idle it allocates one. Any thread may call it.
class BufferPool {
 public:
  explicit BufferPool(PoolOptions options = {});
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  Buffer acquire(std::size_t size);

 private:
  std::shared_ptr<detail::FreeLists> lists_;
};

}  // namespace stoker
