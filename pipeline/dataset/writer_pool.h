#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <stop_token>
#include <utility>

#include "stoker/pipeline/core/decoding_notes.h"
#include "stoker/pipeline/core/scratch_budget.h"
#include "stoker/pipeline/core/workspace.h"
#include "stoker/pipeline/dataset/idle_list.h"

namespace stoker::detail {

/// The writers of a stage that decodes, which are functions with scratch memory. It keeps that
/// memory, and the decoders' notes, within the budget.
template <class Writer>
class WriterPool {
  struct Slot {
    std::shared_ptr<Workspace> workspace;
    Writer writer;
  };

 public:
  /// One job's use of a writer, on one thread.
  class Loan {
   public:
    Loan(WriterPool& pool, const std::stop_token& stop)
        : pool_(&pool),
          slot_(pool.idle_,
                [&pool] { return Slot{std::make_shared<Workspace>(pool.scratch_, pool.notes_)}; }),
          use_(*(*slot_).workspace, stop) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
      pool_->scratch_->note_job((*slot_).workspace->bytes());
      if ((*slot_).workspace->has_overdraft() || pool_->scratch_->is_exceeded()) drop_writer();
    }

    /// Calls `use` with a writer, for one record. What earlier records have left in the writer must
    /// not decide whether this one fits, so it may call it again with a new one.
    template <class Use>
    auto write(const Use& use) {
      Writer& writer = next();
      const bool is_new = (*slot_).workspace->bytes() == 0;
      try {
        return use(writer);
      } catch (const ScratchRefused&) {
        if (is_new) throw;
      }
      drop_writer();
      return use(next());
    }

   private:
    Writer& next() {
      Slot& slot = *slot_;
      if (slot.workspace->has_overdraft()) [[unlikely]] {
        pool_->scratch_->note_job(slot.workspace->bytes());
        drop_writer();
      }
      if (!slot.writer) [[unlikely]]
        slot.writer = pool_->make_();
      return slot.writer;
    }

    void drop_writer() noexcept {
      (*slot_).writer = nullptr;
      (*slot_).workspace->end_overdraft();
    }

    WriterPool* pool_;
    IdleList<Slot>::Loan slot_;
    Workspace::Use use_;
  };

  /// `notes` may be null.
  WriterPool(std::function<Writer()> make, std::size_t memory_budget,
             std::shared_ptr<DecodingNotes> notes)
      : make_(std::move(make)),
        scratch_(std::make_shared<ScratchBudget>(memory_budget)),
        notes_(std::move(notes)),
        most_for_notes_(memory_budget / 4) {}

  /// These three serve the methods of Stage.
  std::size_t held_bytes() const { return scratch_->held_bytes() + (notes_ ? notes_->bytes() : 0); }
  std::size_t most_jobs() const { return scratch_->most_jobs(); }
  void note_spare(const Spare& spare) const {
    scratch_->note_spare(spare);
    if (notes_) notes_->set_limit(std::min(most_for_notes_, notes_->bytes() + (spare.unused / 2)));
  }

 private:
  std::function<Writer()> make_;
  std::shared_ptr<ScratchBudget> scratch_;
  std::shared_ptr<DecodingNotes> notes_;
  std::size_t most_for_notes_;
  IdleList<Slot> idle_;
};

}  // namespace stoker::detail
