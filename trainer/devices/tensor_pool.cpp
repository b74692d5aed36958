#include "stoker/trainer/devices/tensor_pool.h"

#include <cstdint>
#include <mutex>
#include <unordered_map>

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include "stoker/runtime/buffer.h"
#include "stoker/runtime/machine.h"

namespace stoker::detail {
namespace {

// A pool's buffers of this size or more are aligned to it, so the address alone tells most others.
constexpr std::size_t pooled_size = std::size_t{2} << 20U;

class TensorPool final : public c10::Allocator {
 public:
  // Tensors in static variables are freed after all else, so it is never destroyed.
  static TensorPool& instance() {
    static auto* const pool = new TensorPool;
    return *pool;
  }

  c10::DataPtr allocate(std::size_t size) override {
    void* memory = size < pooled_size ? c10::alloc_cpu(size) : lend(size);
    return {memory, memory, release, c10::Device(c10::DeviceType::CPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(to, from, size);
  }

 private:
  static void release(void* memory) {
    const bool aligned = reinterpret_cast<std::uintptr_t>(memory) % pooled_size == 0;
    if (!aligned || !instance().take_back(memory)) c10::free_cpu(memory);
  }

  void* lend(std::size_t size) {
    const Buffer buffer = pool_.acquire(size);
    const std::scoped_lock lock(mutex_);
    return lent_.emplace(buffer.data(), buffer).first->first;
  }

  bool take_back(void* memory) {
    const std::scoped_lock lock(mutex_);
    return lent_.erase(memory) > 0;
  }

  BufferPool pool_{{.max_idle_bytes = available_memory() / 2}};
  std::mutex mutex_;
  std::unordered_map<void*, Buffer> lent_;
};

}  // namespace

void pool_large_tensors() {
  c10::SetCPUAllocator(&TensorPool::instance(), /*priority=*/1);
}

}  // namespace stoker::detail
