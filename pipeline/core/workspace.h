#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <stop_token>

namespace stoker::detail {

class DecodingNotes;
class ScratchBudget;

/// What a pipeline lends to the decoders of one row writer: memory from its budget, and its notes.
/// Decoders lie deep within any transform, a user's too, so they find it through their thread.
class Workspace : public std::enable_shared_from_this<Workspace> {
 public:
  /// Makes a workspace the thread's, until it is destroyed.
  class Use {
   public:
    Use(Workspace& workspace, const std::stop_token& stop) noexcept;
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    Workspace* before_;
  };

  /// Either may be null.
  Workspace(std::shared_ptr<ScratchBudget> budget, std::shared_ptr<DecodingNotes> notes) noexcept
      : budget_(std::move(budget)), notes_(std::move(notes)) {}

  static DecodingNotes* notes_of_thread() noexcept;

  std::size_t bytes() const noexcept { return bytes_; }
  /// If so, its writer must be destroyed after this record, and then `end_overdraft` called.
  bool has_overdraft() const noexcept { return has_overdraft_; }
  void end_overdraft() noexcept;

 private:
  friend class ScratchCharge;

  std::shared_ptr<ScratchBudget> budget_;
  std::shared_ptr<DecodingNotes> notes_;
  const std::stop_token* stop_ = nullptr;
  std::atomic<std::size_t> bytes_ = 0;
  bool has_overdraft_ = false;
};

/// Counts bytes against the budget of the thread's workspace, if it has one, for as long as it
/// lives.
class ScratchCharge {
 public:
  ScratchCharge() = default;
  /// It waits and throws as `ScratchBudget::take` does.
  explicit ScratchCharge(std::size_t bytes);
  ScratchCharge(ScratchCharge&&) noexcept = default;
  ScratchCharge& operator=(ScratchCharge&& other) noexcept;
  ~ScratchCharge();

 private:
  std::shared_ptr<Workspace> workspace_;
  std::size_t bytes_ = 0;
};

/// Memory with a charge, aligned to a cache line.
class ScratchMemory {
 public:
  void* data() const noexcept { return memory_.get(); }
  std::size_t size() const noexcept { return memory_ ? memory_.get_deleter().size : 0; }
  /// Frees what it has, and then takes `size` bytes.
  void renew(std::size_t size);

 private:
  struct Free {
    void operator()(void* memory) const noexcept;
    std::size_t size;
  };

  ScratchCharge charge_;
  std::unique_ptr<void, Free> memory_{nullptr, Free{0}};
};

}  // namespace stoker::detail
