#include "tests/accelerator/simulator/memory.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <map>
#include <set>
#include <vector>

#include <ATen/ops/from_blob.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <sys/mman.h>

namespace stoker::simulator {
namespace {

constexpr std::size_t address_space = std::size_t{8} << 30U;
constexpr std::size_t granule = 512;
constexpr int not_a_number = 0xFF;

std::byte* map_space(int protection) {
  void* space =
      mmap(nullptr, address_space, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  TORCH_CHECK(space != MAP_FAILED, "the simulator cannot map its memory");
  return static_cast<std::byte*>(space);
}

struct Access {
  std::size_t begin = 0;
  std::size_t end = 0;
  bool writes = false;
  Point point;
};

struct DeviceBlock {
  std::size_t offset = 0;
  std::size_t size = 0;
  Queue home = 0;
  std::set<Queue> other_users;
  std::vector<Event> last_uses;
  std::vector<Access> accesses;  // They outlast a free, so that reuse is checked as well.
};

// Tensors get addresses in a space that nobody may touch. Kernels use the same offsets in another.
class DeviceAllocator final : public c10::Allocator {
 public:
  static DeviceAllocator& instance() {
    static auto* const allocator = new DeviceAllocator;
    return *allocator;
  }

  c10::DataPtr allocate(std::size_t size) override {
    const c10::Device device = c10::impl::VirtualGuardImpl(c10::kPrivateUse1).getDevice();
    const std::scoped_lock lock(machine_mutex());
    DeviceBlock* block = take(current_queue(device.index()), (size / granule + 1) * granule);
    return {forbidden_ + block->offset, block, release, device};
  }
  void copy_data(void* /*to*/, const void* /*from*/, std::size_t /*size*/) const override {
    TORCH_CHECK(false, "the simulator has no lazy copies");
  }

  std::byte* real(const void* address) const {
    return real_ + (static_cast<const std::byte*>(address) - forbidden_);
  }

 private:
  static void release(void* context) {
    auto* block = static_cast<DeviceBlock*>(context);
    const std::scoped_lock lock(machine_mutex());
    for (const Queue user : std::exchange(block->other_users, {})) {
      block->last_uses.push_back(record(user));
    }
    instance().free_[{block->home, block->size}].push_front(block);
  }

  DeviceBlock* take(Queue queue, std::size_t size) {
    std::list<DeviceBlock*>& candidates = free_[{queue, size}];
    const auto idle = std::ranges::find_if(candidates, [](const DeviceBlock* block) {
      return std::ranges::all_of(block->last_uses,
                                 [](const Event& use) { return is_done(use.point) && query(use); });
    });
    if (idle != candidates.end()) {
      DeviceBlock* block = *idle;
      candidates.erase(idle);
      block->last_uses.clear();
      return block;
    }
    TORCH_CHECK_WITH(OutOfMemoryError, size <= address_space - used_,
                     "the device is out of memory");
    std::memset(real_ + used_, not_a_number, size);
    counts().bytes_reserved += size;
    return &blocks_.emplace_back(DeviceBlock{std::exchange(used_, used_ + size), size, queue});
  }

  std::byte* forbidden_ = map_space(PROT_NONE);
  std::byte* real_ = map_space(PROT_READ | PROT_WRITE);
  std::size_t used_ = 0;
  std::list<DeviceBlock> blocks_;
  std::map<std::pair<Queue, std::size_t>, std::list<DeviceBlock*>> free_;
};

class PinnedMemory final : public c10::Allocator {
 public:
  static PinnedMemory& instance() {
    static auto* const allocator = new PinnedMemory;
    return *allocator;
  }

  c10::DataPtr allocate(std::size_t size) override {
    size = (size / granule + 1) * granule;
    const std::scoped_lock lock(machine_mutex());
    std::vector<std::byte*>& idle = free_[size];
    if (idle.empty()) {
      TORCH_CHECK(size <= address_space - used_, "no more memory can be pinned");
      idle.push_back(space_ + std::exchange(used_, used_ + size));
      sizes_[idle.back()] = size;
      std::memset(idle.back(), not_a_number, size);
    }
    std::byte* memory = idle.back();
    idle.pop_back();
    return {memory, memory, release, c10::kCPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(to, from, size);
  }

  bool holds(const void* memory) const {
    return memory >= space_ && memory < space_ + address_space;
  }

 private:
  static void release(void* memory) {
    const std::scoped_lock lock(machine_mutex());
    const std::size_t size = instance().sizes_.at(memory);
    std::memset(memory, not_a_number, size);
    instance().free_[size].push_back(static_cast<std::byte*>(memory));
  }

  std::byte* space_ = map_space(PROT_READ | PROT_WRITE);
  std::size_t used_ = 0;
  std::map<void*, std::size_t> sizes_;
  std::map<std::size_t, std::vector<std::byte*>> free_;
};

DeviceBlock& block_of(const c10::DataPtr& memory) {
  return *static_cast<DeviceBlock*>(memory.get_context());
}

}  // namespace

c10::Allocator& device_allocator() {
  return DeviceAllocator::instance();
}

void record_use(const c10::DataPtr& memory, Queue queue) {
  const std::scoped_lock lock(machine_mutex());
  DeviceBlock& block = block_of(memory);
  if (queue != block.home && !faults().ignores_record_stream) block.other_users.insert(queue);
}

c10::Allocator& pinned_allocator() {
  return PinnedMemory::instance();
}

bool is_pinned(const void* memory) {
  return PinnedMemory::instance().holds(memory);
}

bool owns_pinned_memory(const at::Tensor& tensor) {
  return tensor.storage().data_ptr().get_deleter() == pinned_allocator().raw_deleter();
}

void* kernels_address(const void* on_device) {
  return DeviceAllocator::instance().real(on_device);
}

at::Tensor kernels_view(const at::Tensor& tensor) {
  void* memory = tensor.data_ptr();
  if (!tensor.is_cpu() && tensor.numel() > 0) memory = kernels_address(memory);
  return at::from_blob(memory, tensor.sizes(), tensor.strides(),
                       at::TensorOptions(tensor.scalar_type()));
}

void note_access(const at::Tensor& tensor, bool writes, Point point) {
  if (tensor.is_cpu() || tensor.numel() == 0) return;
  std::int64_t last = tensor.storage_offset();
  for (std::int64_t axis = 0; axis < tensor.dim(); ++axis) {
    last += (tensor.size(axis) - 1) * tensor.stride(axis);
  }
  const Access now{tensor.storage_offset() * tensor.itemsize(), (last + 1) * tensor.itemsize(),
                   writes, point};

  std::vector<Access>& accesses = block_of(tensor.storage().data_ptr()).accesses;
  std::erase_if(accesses, [&](const Access& old) {
    const bool is_covered = old.point.queue == point.queue && now.begin <= old.begin &&
                            old.end <= now.end && (writes || !old.writes);
    return is_covered || is_known_done(old.point);
  });
  for (const Access& old : accesses) {
    const bool clashes = old.begin < now.end && now.begin < old.end && (writes || old.writes);
    TORCH_CHECK(!clashes || precedes(old.point, point.queue), "a race: stream ", point.queue,
                writes ? " writes" : " reads", " memory that stream ", old.point.queue,
                " may still ", old.writes ? "write" : "read");
  }
  accesses.push_back(now);
}

}  // namespace stoker::simulator
