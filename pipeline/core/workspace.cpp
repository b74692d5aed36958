#include "stoker/pipeline/core/workspace.h"

#include <new>
#include <utility>

#include <sys/mman.h>

#include "stoker/pipeline/core/scratch_budget.h"

namespace stoker::detail {
namespace {

// malloc would keep what is freed, in each thread's arena, so larger blocks are mapped.
constexpr std::size_t smallest_mapped = std::size_t{128} << 10U;
constexpr std::align_val_t cache_line{64};

Workspace*& workspace_of_thread() noexcept {
  thread_local Workspace* workspace = nullptr;
  return workspace;
}

}  // namespace

Workspace::Use::Use(Workspace& workspace, const std::stop_token& stop) noexcept
    : before_(std::exchange(workspace_of_thread(), &workspace)) {
  workspace.stop_ = &stop;
}

Workspace::Use::~Use() {
  workspace_of_thread() = before_;
}

DecodingNotes* Workspace::notes_of_thread() noexcept {
  const Workspace* workspace = workspace_of_thread();
  return workspace != nullptr ? workspace->notes_.get() : nullptr;
}

void Workspace::end_overdraft() noexcept {
  if (std::exchange(has_overdraft_, false)) budget_->end_overdraft();
}

ScratchCharge::ScratchCharge(std::size_t bytes) : bytes_(bytes) {
  Workspace* workspace = workspace_of_thread();
  if (workspace == nullptr || !workspace->budget_) return;
  workspace->has_overdraft_ = workspace->budget_->take(
      bytes, workspace->bytes_, workspace->has_overdraft_, *workspace->stop_);
  workspace->bytes_ += bytes;
  workspace_ = workspace->shared_from_this();
}

ScratchCharge& ScratchCharge::operator=(ScratchCharge&& other) noexcept {
  ScratchCharge taken = std::move(other);
  std::swap(workspace_, taken.workspace_);
  std::swap(bytes_, taken.bytes_);
  return *this;
}

ScratchCharge::~ScratchCharge() {
  if (!workspace_) return;
  workspace_->bytes_ -= bytes_;
  workspace_->budget_->give_back(bytes_);
}

void ScratchMemory::renew(std::size_t size) {
  memory_.reset();
  charge_ = {};
  charge_ = ScratchCharge(size);
  void* const memory = size < smallest_mapped ? ::operator new(size, cache_line)
                                              : mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  memory_ = {memory, Free{size}};
}

void ScratchMemory::Free::operator()(void* memory) const noexcept {
  if (size < smallest_mapped) {
    ::operator delete(memory, cache_line);
  } else {
    munmap(memory, size);
  }
}

}  // namespace stoker::detail
