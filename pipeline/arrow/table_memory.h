#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include <arrow/memory_pool.h>

namespace stoker::detail {

/// Arrow's memory for one open table. A page of pictures has tens of megabytes, and malloc would
/// keep such a block in the arena of each thread that has freed one, outside any budget.
class TableMemory final : public arrow::MemoryPool {
 public:
  using MemoryPool::Allocate;
  using MemoryPool::Free;
  using MemoryPool::Reallocate;

  arrow::Status Allocate(std::int64_t size, std::int64_t alignment, std::uint8_t** memory) override;
  arrow::Status Reallocate(std::int64_t old_size, std::int64_t size, std::int64_t alignment,
                           std::uint8_t** memory) override;
  void Free(std::uint8_t* memory, std::int64_t size, std::int64_t alignment) override;

  std::int64_t bytes_allocated() const override { return bytes_; }
  std::int64_t total_bytes_allocated() const override { return small_.total_bytes_allocated(); }
  std::int64_t num_allocations() const override { return small_.num_allocations(); }
  std::string backend_name() const override { return "stoker"; }

 private:
  arrow::ProxyMemoryPool small_{arrow::system_memory_pool()};
  std::atomic<std::int64_t> bytes_ = 0;
};

}  // namespace stoker::detail
