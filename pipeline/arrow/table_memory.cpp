#include "stoker/pipeline/arrow/table_memory.h"

#include <algorithm>
#include <utility>

#include <arrow/status.h>
#include <sys/mman.h>

namespace stoker::detail {
namespace {

// Smaller blocks come and go too often for the kernel to clear each.
constexpr std::int64_t smallest_mapped_block = std::int64_t{8} << 20U;

}  // namespace

arrow::Status TableMemory::Allocate(std::int64_t size, std::int64_t alignment,
                                    std::uint8_t** memory) {
  if (size < smallest_mapped_block) {
    ARROW_RETURN_NOT_OK(small_.Allocate(size, alignment, memory));
  } else {
    void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return arrow::Status::OutOfMemory("no room for ", size, " bytes");
    madvise(mapped, size, MADV_HUGEPAGE);
    *memory = static_cast<std::uint8_t*>(mapped);
  }
  bytes_ += size;
  return arrow::Status::OK();
}

arrow::Status TableMemory::Reallocate(std::int64_t old_size, std::int64_t size,
                                      std::int64_t alignment, std::uint8_t** memory) {
  std::uint8_t* moved = nullptr;
  ARROW_RETURN_NOT_OK(Allocate(size, alignment, &moved));
  std::copy_n(*memory, std::min(old_size, size), moved);
  Free(std::exchange(*memory, moved), old_size, alignment);
  return arrow::Status::OK();
}

void TableMemory::Free(std::uint8_t* memory, std::int64_t size, std::int64_t alignment) {
  bytes_ -= size;
  if (size < smallest_mapped_block) {
    small_.Free(memory, size, alignment);
  } else {
    munmap(memory, size);
  }
}

}  // namespace stoker::detail
