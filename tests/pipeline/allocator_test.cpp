// An allocator of the host's, which may take more than it is asked for.

#include <cstdlib>

#include <gtest/gtest.h>

#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

class WastefulAllocator final : public Allocator {
 public:
  explicit WastefulAllocator(std::size_t waste) : waste_(waste) {}
  void* allocate(std::size_t size) override { return std::aligned_alloc(64, size / 64 * 64 + 64); }
  void deallocate(void* memory, std::size_t /*size*/) noexcept override { std::free(memory); }
  std::size_t overhead() const noexcept override { return waste_; }

 private:
  std::size_t waste_;
};

TEST(Allocator, ItsOverheadCountsInTheBudgetAndNeverStallsTheRun) {
  const TempDir folder;
  write_file(folder / "a.npy", npy("'|u1'", "(40, 100)", noise(4000, 1)));
  constexpr std::size_t budget = std::size_t{16} << 20U;
  for (const std::size_t waste : {std::size_t{0}, 2 * budget}) {
    Input input = make_input(parse_input_options(
        Strings{"--data=" + folder / "a.npy", "--nois_training", "--batch_size=4"}));
    Stream<Batch> stream = std::move(input.batches)
                               .start({.memory_budget = budget,
                                       .allocator = std::make_shared<WastefulAllocator>(waste)});
    EXPECT_EQ(drain(stream).size(), 10);
    EXPECT_EQ(stream.statistics().peak_memory_bytes > budget, waste > 0);
  }
}

}  // namespace
}  // namespace stoker::testing
