#pragma once

#include <list>
#include <mutex>

namespace stoker::detail {

/// Things with scratch memory that no job is using. Any thread may borrow one.
template <class T>
class IdleList {
 public:
  /// One job's loan. It moves one list node, so that giving it back cannot throw.
  class Loan {
   public:
    /// Calls `make` if none is idle.
    template <class Make>
    Loan(IdleList& owner, const Make& make) : owner_(&owner) {
      if (const std::scoped_lock lock(owner.mutex_); !owner.idle_.empty()) {
        borrowed_.splice(borrowed_.begin(), owner.idle_, owner.idle_.begin());
        return;
      }
      borrowed_.push_back(make());
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    // It goes to the front, so that a thread tends to get back the memory that is in its cache.
    ~Loan() {
      const std::scoped_lock lock(owner_->mutex_);
      owner_->idle_.splice(owner_->idle_.begin(), borrowed_);
    }

    T& operator*() noexcept { return borrowed_.front(); }

   private:
    IdleList* owner_;
    std::list<T> borrowed_;
  };

 private:
  std::mutex mutex_;
  std::list<T> idle_;
};

}  // namespace stoker::detail
