#include "stoker/runtime/buffer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <new>

#include <boost/lockfree/stack.hpp>
#include <sys/mman.h>

namespace stoker {
namespace detail {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;

// Large buffers are mapped by themselves, so that they get huge pages, and so that freeing one
// gives its memory back to the system.
class HeapAllocator final : public Allocator {
 public:
  void* allocate(std::size_t size) override {
    if (size < huge_page) return ::operator new(size, alignment);
    void* mapped =
        mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();
    const std::size_t before = -reinterpret_cast<std::uintptr_t>(mapped) % huge_page;
    std::byte* memory = static_cast<std::byte*>(mapped) + before;
    if (before > 0) munmap(mapped, before);
    munmap(memory + size, huge_page - before);
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
  }

  void deallocate(void* memory, std::size_t size) noexcept override {
    if (size < huge_page) {
      ::operator delete(memory, alignment);
    } else {
      munmap(memory, size);
    }
  }

 private:
  static constexpr std::align_val_t alignment{64};
};

// Sizes are rounded up to one of eight steps between powers of two, which wastes at most an eighth.
constexpr std::size_t smallest_size = 512;
constexpr std::size_t largest_size = std::size_t{1} << 47U;
constexpr std::size_t size_classes = 320;  // Eight for each of 40 powers of two.

std::size_t step_of(std::size_t size) {
  return std::bit_floor(size) / 8;
}

std::size_t rounded_up(std::size_t size) {
  size = std::max(size, smallest_size);
  const std::size_t step = step_of(size);
  return (size + step - 1) / step * step;
}

std::size_t size_class(std::size_t capacity) {
  const auto octave = static_cast<std::size_t>(std::bit_width(capacity / smallest_size)) - 1;
  return 8 * octave + capacity / step_of(capacity) - 8;
}

}  // namespace

// Invariant: an idle block does not own its lists, so they die with the pool and its last live
// buffer, and take the idle blocks with them.
class FreeLists {
 public:
  explicit FreeLists(PoolOptions options)
      : allocator_(options.allocator ? std::move(options.allocator)
                                     : std::make_shared<HeapAllocator>()),
        max_idle_bytes_(options.max_idle_bytes) {}
  FreeLists(const FreeLists&) = delete;
  FreeLists& operator=(const FreeLists&) = delete;
  ~FreeLists() {
    stop_keeping();
    for (const std::atomic<List*>& list : lists_) delete list.load();
  }

  Block* take(std::size_t capacity) {
    // A block up to half as large again will do. Or each size would keep as many as it had ever
    // needed at once, and with records of varying size those peaks go on rising for hours.
    constexpr std::size_t larger_classes = 4;
    const std::size_t own = size_class(capacity);
    for (std::size_t i = own; i <= own + larger_classes; ++i) {
      Block* idle = nullptr;
      List* list = lists_[i].load(std::memory_order_acquire);
      if (list == nullptr || !list->blocks.pop(idle)) continue;
      idle_bytes_ -= idle->capacity;
      idle->references.store(1, std::memory_order_relaxed);
      return idle;
    }
    auto block = std::make_unique<Block>();
    block->memory = static_cast<std::byte*>(allocator_->allocate(capacity));
    block->capacity = capacity;
    return block.release();
  }

  void give_back(Block* block) noexcept {
    const std::size_t capacity = block->capacity;
    // One block is kept whatever its size, or a tight limit would map and clear every batch anew.
    const std::size_t idle = idle_bytes_.fetch_add(capacity);
    const bool wanted = keeping_ && (idle == 0 || idle + capacity <= max_idle_bytes_);
    if (!wanted || !keep(block)) destroy(block);
  }

  void stop_keeping() noexcept {
    keeping_ = false;
    for (const std::atomic<List*>& slot : lists_) {
      if (List* list = slot.load())
        list->blocks.consume_all([this](Block* block) { destroy(block); });
    }
  }

 private:
  struct List {
    boost::lockfree::stack<Block*> blocks{0};
  };

  // A list is made when it is first needed, since a mix has a pool for each of its many parts.
  List& list_for(std::size_t capacity) {
    std::atomic<List*>& slot = lists_[size_class(capacity)];
    List* list = slot.load(std::memory_order_acquire);
    if (list != nullptr) return *list;
    auto made = std::make_unique<List>();
    return slot.compare_exchange_strong(list, made.get()) ? *made.release() : *list;
  }

  bool keep(Block* block) noexcept {
    try {
      return list_for(block->capacity).blocks.push(block);
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  void destroy(Block* block) noexcept {
    idle_bytes_ -= block->capacity;
    allocator_->deallocate(block->memory, block->capacity);
    delete block;
  }

  std::shared_ptr<Allocator> allocator_;
  std::size_t max_idle_bytes_;
  std::atomic<std::size_t> idle_bytes_ = 0;
  std::atomic<bool> keeping_ = true;
  std::array<std::atomic<List*>, size_classes> lists_{};
};

void release(Block* block) noexcept {
  if (const std::shared_ptr<FreeLists> home = std::move(block->home)) {
    home->give_back(block);
  } else {
    block->~Block();
    ::operator delete(block);
  }
}

}  // namespace detail

Buffer::Buffer(std::size_t size) : size_(size) {
  constexpr std::size_t header = (sizeof(detail::Block) + 15) / 16 * 16;
  if (size > detail::largest_size) throw std::bad_alloc();
  void* memory = ::operator new(header + size);
  block_ = new (memory) detail::Block;
  data_ = static_cast<std::byte*>(memory) + header;
}

Buffer Buffer::copy_of(std::span<const std::byte> bytes) {
  Buffer copy(bytes.size());
  std::ranges::copy(bytes, copy.data());
  return copy;
}

BufferPool::BufferPool(PoolOptions options)
    : lists_(std::make_shared<detail::FreeLists>(std::move(options))) {}

BufferPool::~BufferPool() {
  lists_->stop_keeping();
}

Buffer BufferPool::acquire(std::size_t size) {
  if (size > detail::largest_size) throw std::bad_alloc();
  detail::Block* block = lists_->take(detail::rounded_up(size));
  block->home = lists_;
  return {block, block->memory, size};
}

}  // namespace stoker
