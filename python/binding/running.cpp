#include "stoker/python/binding/running.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "stoker/runtime/scheduler/fork.h"
#include "stoker/tools/bench/statistics_json.h"

namespace stoker::python {

Running::Running(AnyStream stream, std::shared_ptr<const detail::SkipLog> skips)
    : stream_(std::make_shared<AnyStream>(std::move(stream))),
      skips_(std::move(skips)),
      forks_(detail::forks()) {}

// Gives no object at the end.
template <class T>
nb::object Running::wait_for(Stream<T>& stream, detail::Deadline deadline) {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration between_signals = std::chrono::milliseconds(50);
  while (true) {
    release_dropped();
    Next<T> next = [&] {
      const Unlocked unlocked;
      if (!deadline.firm) return stream.next_for_about(between_signals);
      return stream.next_for(std::min(between_signals, deadline.time - Clock::now()));
    }();
    if (next.value) return to_python(std::move(*next.value));
    if (next.ended) return {};
    check_signals();
    if (Clock::now() >= deadline.time) {
      PyErr_SetString(PyExc_TimeoutError, "the pipeline had nothing to deliver in time");
      throw nb::python_error();
    }
  }
}

void Running::next(nb::list taken, std::optional<double> timeout_seconds) {
  if (forks_ != detail::forks()) detail::throw_forked();
  if (!unread_.empty()) {
    taken.append(unread_.back().take());
    unread_.pop_back();
    return;
  }
  detail::Deadline deadline;
  if (timeout_seconds) {
    if (std::isnan(*timeout_seconds)) throw ConfigError("the time-out is not a number");
    deadline = {detail::deadline_after(std::chrono::duration<double>(*timeout_seconds)), true};
  }
  taken.append(next_until(deadline));
}

nb::object Running::next_until(detail::Deadline deadline) {
  if (ended_) throw nb::stop_iteration();
  nb::object element;
  {
    const std::shared_ptr<AnyStream> stream = stream_;  // Another thread may close it meanwhile.
    if (!stream) throw Cancelled("the pipeline was closed");
    try {
      element = std::visit([&](auto& typed) { return wait_for(typed, deadline); }, *stream);
    } catch (const nb::python_error&) {
      throw;
    } catch (...) {
      failed_ = true;
      close();
      throw;
    }
  }
  last_used_ = std::chrono::steady_clock::now().time_since_epoch().count();
  if (element.is_valid()) {
    ++taken_;
    return element;
  }
  ended_ = true;
  close();
  throw nb::stop_iteration();
}

std::string Running::save(std::size_t unused) const {
  if (stream_) {
    const std::size_t unread = unread_.size() + std::min<std::uint64_t>(unused, handed());
    return std::visit([&](const auto& typed) { return typed.save(unread); }, *stream_);
  }
  if (last_position_.empty()) throw ConfigError(why_no_position_);
  return unused > 0 && !position_before_last_.empty() ? position_before_last_ : last_position_;
}

std::string Running::statistics() const {
  if (!stream_) return last_statistics_;
  return detail::statistics_json(
      std::visit([](const auto& typed) { return typed.statistics(); }, *stream_),
      skips_->messages());
}

void Running::close() {
  if (!stream_ || forks_ != detail::forks()) return;
  std::visit([](auto& typed) { typed.cancel(); }, *stream_);
  last_statistics_ = statistics();
  try {
    last_position_ = save(0);
    if (!ended_ && !failed_) position_before_last_ = save(1);
  } catch (const ConfigError& error) {
    why_no_position_ = error.what();
  }
  taken_ = handed();
  unread_.clear();
  std::shared_ptr<AnyStream> last = std::move(stream_);
  {
    const Unlocked unlocked;
    last.reset();
  }
  release_dropped();
}

void bind_running(nb::module_& module) {
  nb::class_<Running>(module, "Running")
      .def("next", &Running::next, nb::arg(), nb::arg().none())
      .def("put_back", &Running::put_back, nb::arg().none())
      .def_prop_ro("failed", &Running::failed)
      .def_prop_ro("ended", &Running::ended)
      .def_prop_ro("is_open", &Running::is_open)
      .def_prop_ro("handed", &Running::handed)
      .def_prop_ro("last_used", &Running::last_used)
      .def("save", &Running::save)
      .def("statistics", &Running::statistics)
      .def("close", &Running::close);
}

}  // namespace stoker::python
