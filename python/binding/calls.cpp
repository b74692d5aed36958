#include "stoker/python/binding/calls.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include "stoker/python/binding/errors.h"
#include "stoker/python/binding/tokens.h"

namespace stoker::python {
namespace {

// A request in a Python thread's hands. If it is dropped with no answer, its first element fails.
// No other method may be called after `finish`.
class Job {
 public:
  Job(std::shared_ptr<Channel> channel, std::shared_ptr<Request> request)
      : channel_(std::move(channel)), request_(std::move(request)) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { finish(); }

  // A job's size is a guess from the calls before it. It ends early if it proves slow or large.
  bool wants(std::size_t index) const {
    constexpr auto longest = std::chrono::milliseconds(50);
    if (index >= request_->values.size() || channel_->closed()) return false;
    return index == 0 || (bytes_ <= request_->most_bytes && Clock::now() - began_ < longest);
  }

  nb::object take(std::size_t index) { return to_python(std::move(request_->values.at(index))); }

  nb::tuple context(std::size_t index) const {
    const Identity& identity = request_->identities.at(index);
    const std::stop_token never;
    return nb::make_tuple(Context(identity, request_->key, never).random().next(), identity.epoch,
                          identity.file, identity.record);
  }

  void answer(std::size_t index, const nb::list& outputs) {
    Value::Outcome outcome;
    for (const nb::handle output : outputs) outcome.outputs.push_back(from_python(output));
    bytes_ += byte_size(outcome.outputs);
    request_->values.at(index) = {std::move(outcome)};
  }

  bool flushes() const { return request_->flushes; }
  std::optional<std::string> restored() const { return channel_->restored; }
  void note_state(std::size_t index, std::optional<std::string> saved) {
    std::get<Value::Outcome>(request_->values.at(index).content).saved = std::move(saved);
  }

  nb::list texts() const {
    nb::list all;
    for (const std::string& one : request_->texts) all.append(nb::str(one.data(), one.size()));
    return all;
  }

  void answer_tokens(const nb::list& lists) {
    for (const nb::handle ids : lists) request_->tokens.push_back(tokens_from_python(ids));
    request_->values.at(0) = {Value::Outcome()};
  }

  void fail(std::size_t index, nb::handle raised) {
    request_->values.at(index) = {Value::Outcome{.error = carry(raised)}};
  }

  void finish() noexcept {
    if (!request_) return;
    request_->seconds = std::chrono::duration<double>(Clock::now() - began_).count();
    channel_->finish(*request_);
    // A raised exception refers to this job through its traceback, and Python cannot see a cycle
    // that goes through the request.
    request_.reset();
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::shared_ptr<Channel> channel_;
  std::shared_ptr<Request> request_;
  Clock::time_point began_ = Clock::now();
  std::size_t bytes_ = 0;
};

std::unique_ptr<Job> next_job(const std::shared_ptr<Channel>& channel) {
  release_dropped();
  std::shared_ptr<Request> request;
  {
    const Unlocked unlocked;
    request = channel->take();
  }
  return request ? std::make_unique<Job>(channel, std::move(request)) : nullptr;
}

}  // namespace

bool Channel::post_and_wait(const std::shared_ptr<Request>& request, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  requests_.push_back(request);
  posted_.notify_one();
  return finished_.wait(lock, stop, [&] { return request->done; });
}

std::shared_ptr<Request> Channel::take() {
  std::unique_lock lock(mutex_);
  posted_.wait(lock, [this] { return closed_ || !requests_.empty(); });
  if (closed_) return nullptr;
  std::shared_ptr<Request> request = std::move(requests_.front());
  requests_.pop_front();
  return request;
}

void Channel::finish(Request& request) {
  const std::scoped_lock lock(mutex_);
  request.done = true;
  finished_.notify_all();
}

void Channel::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  requests_.clear();
  posted_.notify_all();
}

std::shared_ptr<Channel> closed_with_last_copy(const std::shared_ptr<Channel>& channel) {
  return {channel.get(), [channel](Channel* /*same*/) { channel->close(); }};
}

detail::Prepared ask_python(Channel& channel, detail::Slices<Value>& inputs, Request settings,
                            bool one_epoch, const std::stop_token& stop) {
  struct Place {
    Value* value;
    std::size_t index;
  };
  const auto answered = [](const Value& value) {
    return std::holds_alternative<Value::Outcome>(value.content);
  };
  const auto request = std::make_shared<Request>(std::move(settings));
  std::vector<Place> places;
  std::size_t count = 0;
  bool epoch_ended = false;
  for (const detail::Slice<Value>& slice : inputs.parts) {
    for (detail::Element<Value>& element : slice.elements) {
      epoch_ended |=
          one_epoch && element.identity.epoch != inputs.parts[0].elements[0].identity.epoch;
      if (epoch_ended) break;
      // What an earlier job had no room for may have its outcome already.
      if (Value* const value = element.value(); value != nullptr && !answered(*value)) {
        places.push_back({value, count});
        request->values.push_back(std::move(*value));
        request->identities.push_back(element.identity);
      }
      ++count;
    }
  }
  if (places.empty()) return {.inputs = std::max<std::size_t>(count, 1)};
  if (!channel.post_and_wait(request, stop)) return {};
  for (std::size_t i = 0; i < places.size(); ++i) {
    *places[i].value = std::move(request->values[i]);
    if (!answered(*places[i].value)) count = std::min(count, places[i].index);
  }
  return {.inputs = std::max<std::size_t>(count, 1), .seconds = request->seconds};
}

Value::Outcome& outcome_of(Value& answer) {
  auto* const outcome = std::get_if<Value::Outcome>(&answer.content);
  if (outcome == nullptr) throw Error("a Python stage's thread ended before it had answered");
  if (outcome->error) std::rethrow_exception(outcome->error);
  return *outcome;
}

Calls::Calls(const std::shared_ptr<Channel>& channel, bool makes_parts)
    : channel_(closed_with_last_copy(channel)), makes_parts_(makes_parts) {}

detail::Prepared Calls::prepare(detail::Slices<Value>& inputs, std::uint64_t key,
                                std::size_t most_bytes, const std::stop_token& stop) const {
  return ask_python(*channel_, inputs, {.key = key, .most_bytes = most_bytes}, /*one_epoch=*/false,
                    stop);
}

void Calls::operator()(Value&& value, detail::Chunk<Value>& out, Context& context) const {
  Emitter<Value> emitter(out, context.identity());
  for (Value& output : outcome_of(value).outputs) {
    if (makes_parts_) {
      emitter.emit(std::move(output));
    } else {
      emitter.emit(std::move(output), context.identity());
    }
  }
}

void bind_calls(nb::module_& module) {
  nb::class_<Job>(module, "Job")
      .def("wants", &Job::wants)
      .def("take", &Job::take)
      .def("context", &Job::context)
      .def("answer", &Job::answer)
      .def("flushes", &Job::flushes)
      .def("restored", &Job::restored)
      .def("note_state", &Job::note_state, nb::arg(), nb::arg().none())
      .def("texts", &Job::texts)
      .def("answer_tokens", &Job::answer_tokens)
      .def("fail", &Job::fail)
      .def("finish", &Job::finish);
  nb::class_<Channel>(module, "Channel").def("next_job", next_job).def("close", &Channel::close);
}

}  // namespace stoker::python
