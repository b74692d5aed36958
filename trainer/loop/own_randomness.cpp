#include "stoker/trainer/loop/own_randomness.h"

#include <memory>
#include <mutex>
#include <utility>

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include "stoker/runtime/random.h"

namespace stoker::detail {
namespace {

// libtorch's callbacks carry no state. It is null inside a borrowing, whose operation may call
// others that draw.
thread_local at::Generator* this_threads = nullptr;

std::mutex& lender() {
  static std::mutex mutex;  // It is global because the generators that it guards are.
  return mutex;
}

class Borrowing final : public at::ObserverContext {
 public:
  Borrowing() { global_.set_state(own_->get_state()); }
  Borrowing(const Borrowing&) = delete;
  Borrowing& operator=(const Borrowing&) = delete;
  ~Borrowing() override {
    own_->set_state(global_.get_state());
    global_.set_state(hosts_state_);
    this_threads = own_;
  }

 private:
  at::Generator* own_ = std::exchange(this_threads, nullptr);
  std::scoped_lock<std::mutex> lock_{lender()};
  at::Generator global_ = at::globalContext().defaultGenerator(own_->device());
  at::Tensor hosts_state_ = global_.get_state();
};

std::unique_ptr<at::ObserverContext> before_operation(const at::RecordFunction& call) {
  const auto name = this_threads != nullptr ? call.operator_name() : std::nullopt;
  const auto operation = name ? c10::Dispatcher::singleton().findOp(*name) : std::nullopt;
  if (!operation || !operation->hasTag(at::Tag::nondeterministic_seeded)) return nullptr;
  return std::make_unique<Borrowing>();
}

}  // namespace

OwnRandomness::OwnRandomness(const Pass& pass)
    : random_(pass.random.clone()),
      callback_(at::addThreadLocalCallback(
          at::RecordFunctionCallback(before_operation).scopes({at::RecordScope::FUNCTION}))) {
  random_.set_current_seed(Random{pass.random.current_seed()}.next());
  this_threads = &random_;
}

OwnRandomness::~OwnRandomness() {
  this_threads = nullptr;
  at::removeCallback(callback_);
}

}  // namespace stoker::detail
