// The small parts that stand on their own.

#include <atomic>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "stoker/runtime/buffer.h"
#include "stoker/runtime/byte_size.h"
#include "stoker/runtime/machine.h"
#include "stoker/runtime/messages/units.h"
#include "stoker/runtime/stages/permutation.h"
#include "tests/support/files.h"

namespace stoker::testing {
namespace {

class CountingAllocator final : public Allocator {
 public:
  void* allocate(std::size_t size) override {
    ++made;
    ++alive;
    return ::operator new(size, std::align_val_t{64});
  }
  void deallocate(void* memory, std::size_t /*size*/) noexcept override {
    --alive;
    ::operator delete(memory, std::align_val_t{64});
  }

  std::atomic<int> made = 0;
  std::atomic<int> alive = 0;
};

TEST(BufferPool, GivesAlignedWritableMemoryOfAnySize) {
  BufferPool pool;
  for (const std::size_t size : {0, 1, 513, 100'000, (2 << 20) - 1, 5 << 20}) {
    const Buffer buffer = pool.acquire(size);
    EXPECT_EQ(buffer.size(), size);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % 64, 0);
    std::ranges::fill(buffer.span(), std::byte{1});
  }
}

TEST(BufferPool, ReusesABufferOnlyAfterItsLastSliceIsGone) {
  const auto allocator = std::make_shared<CountingAllocator>();
  BufferPool pool({.allocator = allocator});
  Buffer slice = pool.acquire(1000).slice(10, 5);
  const Buffer second = pool.acquire(1000);
  EXPECT_EQ(allocator->made, 2);
  const std::byte* first = slice.data() - 10;
  slice = {};
  EXPECT_EQ(pool.acquire(990).data(), first);
  EXPECT_EQ(allocator->made, 2);
}

TEST(BufferPool, ReusesABufferThatIsSomewhatTooLarge) {
  BufferPool pool;
  const std::byte* memory = pool.acquire(1500).data();
  EXPECT_EQ(pool.acquire(1024).data(), memory);
  EXPECT_NE(pool.acquire(900).data(), memory);
}

TEST(BufferPool, FreesWhatExceedsItsLimitAndWhatOutlivesIt) {
  const auto allocator = std::make_shared<CountingAllocator>();
  std::optional<BufferPool> pool(std::in_place, PoolOptions{2048, allocator});
  std::vector<Buffer> buffers(6);
  for (Buffer& buffer : buffers) buffer = pool->acquire(1024);
  buffers.resize(1);
  EXPECT_EQ(allocator->alive, 3);
  pool.reset();
  EXPECT_EQ(allocator->alive, 1);
  std::thread([last = std::move(buffers)]() mutable { last.clear(); }).join();
  EXPECT_EQ(allocator->alive, 0);
}

TEST(BufferPool, NeverGivesOneBufferToTwoThreads) {
  BufferPool pool;
  std::atomic<int> clashes = 0;
  const auto work = [&](std::byte mark) {
    for (int i = 0; i < 5000; ++i) {
      const Buffer buffer = pool.acquire(600);
      buffer.data()[0] = mark;
      if (i % 64 == 0) std::this_thread::yield();
      if (buffer.data()[0] != mark) ++clashes;
    }
  };
  std::vector<std::jthread> threads(4);
  for (std::size_t i = 0; i < threads.size(); ++i)
    threads[i] = std::jthread(work, static_cast<std::byte>(i));
  threads.clear();
  EXPECT_EQ(clashes, 0);
}

// The published first outputs of SplitMix64 from the state 0.
TEST(Random, IsSplitMix64) {
  Random random({});
  EXPECT_EQ(random.next(), 0xE220A8397B1DCDAFU);
  random.discard(1);
  EXPECT_EQ(random.next(), 0x06C45D188009454FU);
}

TEST(Permutation, VisitsEveryIndexOnce) {
  for (const std::uint64_t size : {1, 2, 255, 256, 257, 5000}) {
    const detail::Permutation permutation(size, Random{size});
    std::set<std::uint64_t> seen;
    for (std::uint64_t i = 0; i < size; ++i) seen.insert(permutation(i));
    EXPECT_EQ(seen.size(), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
}

TEST(ByteSize, CountsTheContentsOfContainers) {
  EXPECT_EQ(byte_size(std::vector<std::string>{"ab", "cde"}), 5);
  EXPECT_EQ(byte_size(std::vector<Buffer>{Buffer(7), Buffer(8)}), 15);
  EXPECT_EQ(byte_size(1.0), 8);
}

TEST(Machine, TakesTheTightestLimitOfACgroupAndItsParents) {
  const TempDir root;
  write_file(root / "proc/self/cgroup", "0::/jobs/mine\n");
  write_file(root / "sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  write_file(root / "sys/fs/cgroup/jobs/memory.max", "max\n");
  write_file(root / "sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  write_file(root / "sys/fs/cgroup/jobs/mine/memory.max", "4096\n");
  const detail::CgroupLimits limits = detail::cgroup_limits(root.path());
  EXPECT_EQ(limits.cores, 2.5);
  EXPECT_EQ(limits.memory, 4096);
}

TEST(Machine, ReadsTheFirstVersionOfCgroupsToo) {
  const TempDir root;
  write_file(root / "proc/self/cgroup", "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n");
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  const detail::CgroupLimits limits = detail::cgroup_limits(root.path());
  EXPECT_EQ(limits.cores, 0.5);
  EXPECT_EQ(limits.memory, std::nullopt);
}

TEST(Messages, SizesRoundUp) {
  EXPECT_EQ(detail::format_bytes(1000), "1000");
  EXPECT_EQ(detail::format_bytes(1U << 20U), "1M");
  EXPECT_EQ(detail::format_bytes((3U << 29U) + 1), "1.6G");
}

}  // namespace
}  // namespace stoker::testing
