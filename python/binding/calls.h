#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "stoker/pipeline/text/tokenizer.h"
#include "stoker/python/binding/value.h"
#include "stoker/runtime/stages/map_stage.h"

namespace stoker::python {

/// One job's elements, for a Python thread to call a function on.
struct Request {
  std::vector<Value> values;  // The inputs, of which the first become outcomes.
  std::vector<Identity> identities;
  std::uint64_t key = 0;
  std::size_t most_bytes = 0;
  /// It asks an operator to flush, and its one value is only a place for the outcome.
  bool flushes = false;
  /// For a tokenizer, whose one value is a place for an error.
  std::vector<std::string> texts;
  std::vector<std::vector<text::Token>> tokens;
  double seconds = 0;
  bool done = false;
};

/// Where a stage's jobs meet the Python threads that serve it.
///
/// Invariant: a request belongs to the thread that took it until it is done. A job that is told to
/// stop leaves without it.
class Channel {
 public:
  /// False if it was stopped first.
  bool post_and_wait(const std::shared_ptr<Request>& request, const std::stop_token& stop);
  /// Waits for a request. Null once the channel is closed.
  std::shared_ptr<Request> take();
  void finish(Request& request);
  void close();
  bool closed() const noexcept { return closed_; }

  /// The state from which an operator goes on. It is set before the first request, if at all.
  std::optional<std::string> restored;

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable_any finished_;
  std::deque<std::shared_ptr<Request>> requests_;
  std::atomic<bool> closed_ = false;
};

/// Returns a handle that closes the channel when its last copy is destroyed.
std::shared_ptr<Channel> closed_with_last_copy(const std::shared_ptr<Channel>& channel);

/// Has a Python thread turn the first of a job's inputs into outcomes, in their places. With
/// `one_epoch`, it stops where the epoch changes.
detail::Prepared ask_python(Channel& channel, detail::Slices<Value>& inputs, Request settings,
                            bool one_epoch, const std::stop_token& stop);
/// Throws the error that Python has answered with, if any.
Value::Outcome& outcome_of(Value& answer);

/// The body of a MapStage whose function is Python's. A whole job crosses at once, since each visit
/// can wait milliseconds for the GIL. The channel closes with it.
class Calls {
 public:
  Calls(const std::shared_ptr<Channel>& channel, bool makes_parts);

  detail::Prepared prepare(detail::Slices<Value>& inputs, std::uint64_t key, std::size_t most_bytes,
                           const std::stop_token& stop) const;
  void operator()(Value&& value, detail::Chunk<Value>& out, Context& context) const;

 private:
  std::shared_ptr<Channel> channel_;
  bool makes_parts_;
};

void bind_calls(nb::module_& module);

}  // namespace stoker::python
