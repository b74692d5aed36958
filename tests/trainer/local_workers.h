#pragma once

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "stoker/runtime/error.h"
#include "stoker/trainer/distributed/transport.h"

namespace stoker::testing {

/// Workers that are threads of this process. The last to start a collective carries it out.
class LocalWorkers {
 public:
  explicit LocalWorkers(std::size_t count) : waiting_(count) {}

  /// Calls `work` as each worker, and throws what the first threw.
  void run(const std::function<void(const Workers&)>& work) {
    std::vector<std::future<void>> ends;
    ends.reserve(waiting_.size());
    for (std::size_t task = 0; task < waiting_.size(); ++task) {
      ends.push_back(
          std::async(std::launch::async, work, Workers(std::make_shared<End>(*this, task))));
    }
    for (std::future<void>& end : ends) end.get();
  }

  /// Told of each collective that the chief starts.
  std::function<void(const detail::Collective&)> on_start;
  std::optional<detail::Nccl> nccl;
  std::chrono::duration<double> timeout = std::chrono::seconds(30);

 private:
  using Kind = detail::Collective::Kind;
  using Waiting = std::deque<std::pair<detail::Collective, std::promise<void>>>;

  class End final : public detail::Transport {
   public:
    End(LocalWorkers& all, std::size_t task) : all_(&all), task_(task) {}
    Seat seat() const noexcept override { return {all_->waiting_.size(), task_}; }
    std::shared_future<void> start(detail::Collective collective) override {
      const std::scoped_lock lock(all_->mutex_);
      if (task_ == 0 && all_->on_start) all_->on_start(collective);
      std::shared_future<void> done = all_->waiting_[task_]
                                          .emplace_back(std::move(collective), std::promise<void>())
                                          .second.get_future();
      if (all_->failure_) {
        all_->fail_all();
      } else if (std::ranges::none_of(all_->waiting_, &Waiting::empty)) {
        all_->carry_out();
      }
      return done;
    }

    std::chrono::duration<double> timeout() const noexcept override { return all_->timeout; }
    std::optional<detail::Nccl> nccl() const override { return all_->nccl; }
    void give_up(const std::string& reason) override {
      const std::scoped_lock lock(all_->mutex_);
      all_->failure_ = std::make_exception_ptr(Error(reason));
      all_->fail_all();
    }

   private:
    LocalWorkers* all_;
    std::size_t task_;
  };

  template <class Number>
  static std::size_t add(const detail::Collective& into, const detail::Collective& from) {
    for (std::size_t i = 0; i < into.count && into.data != from.data; ++i) {
      static_cast<Number*>(into.data)[i] += static_cast<Number*>(from.data)[i];
    }
    return into.count * sizeof(Number);
  }

  void fail_all() {
    for (Waiting& waiting : waiting_) {
      for (auto& [collective, done] : std::exchange(waiting, {})) done.set_exception(failure_);
    }
  }

  void carry_out() {
    const detail::Collective chiefs = waiting_[0].front().first;
    std::size_t bytes = chiefs.count;
    for (std::size_t task = 0; task < waiting_.size(); ++task) {
      const detail::Collective& own = waiting_[task].front().first;
      if (own.prepare) own.prepare();
      if (own.kind == Kind::sum_floats) bytes = add<float>(chiefs, own);
      if (own.kind == Kind::sum_doubles) bytes = add<double>(chiefs, own);
      if (own.kind != Kind::gather) continue;
      bytes = (task + 1) * own.count;
      std::memmove(static_cast<char*>(chiefs.data) + task * own.count,
                   static_cast<char*>(own.data) + task * own.count, own.count);
    }
    for (Waiting& waiting : waiting_) std::memmove(waiting.front().first.data, chiefs.data, bytes);
    for (Waiting& waiting : waiting_) {
      waiting.front().second.set_value();
      waiting.pop_front();
    }
  }

  std::mutex mutex_;
  std::vector<Waiting> waiting_;
  std::exception_ptr failure_;
};

}  // namespace stoker::testing
