#include "tests/accelerator/simulator/streams.h"

#include <algorithm>
#include <deque>
#include <thread>
#include <utility>

#include <c10/core/impl/VirtualGuardImpl.h>

namespace stoker::simulator {
namespace {

struct Line {
  std::deque<std::function<bool()>> work;
  std::uint64_t done = 0;
  Clock before{};  // Its own entry is the amount of work that it has been given.
};

struct Streams {
  std::recursive_mutex mutex;
  std::array<Line, std::tuple_size_v<Clock>> lines;
  Clock known_to_host{};
  Counts counts;
  Faults faults;
};

// Tensors in static variables are freed after all else, so it is never destroyed.
Streams& streams() {
  static auto* const all = new Streams;
  return *all;
}

thread_local const void* last_asked = nullptr;

void merge(Clock& into, const Clock& from) {
  std::ranges::transform(into, from, into.begin(), std::ranges::max);
}

}  // namespace

std::recursive_mutex& machine_mutex() {
  return streams().mutex;
}

Counts& counts() {
  return streams().counts;
}

Faults& faults() {
  return streams().faults;
}

Queue queue_of(const c10::Stream& stream) {
  return stream.device_index() * streams_per_device + static_cast<Queue>(stream.id());
}

Queue current_queue(c10::DeviceIndex device) {
  return queue_of(
      c10::impl::VirtualGuardImpl(c10::kPrivateUse1).getStream({c10::kPrivateUse1, device}));
}

Point enqueue(Queue queue, std::function<bool()> work) {
  Line& line = streams().lines.at(queue);
  line.work.push_back(std::move(work));
  last_asked = nullptr;
  return {queue, ++line.before.at(queue)};
}

// A kernel's error reaches whoever waits for it, and the queue goes on.
bool run_to(Point point) {
  Line& line = streams().lines.at(point.queue);
  while (line.done < point.position) {
    std::exception_ptr error;
    try {
      if (!line.work.front()()) return false;
    } catch (...) {
      error = std::current_exception();
    }
    line.work.pop_front();
    ++line.done;
    if (error) std::rethrow_exception(error);
  }
  return true;
}

bool precedes(Point point, Queue queue) {
  return is_known_done(point) || point.position <= streams().lines.at(queue).before.at(point.queue);
}

bool is_known_done(Point point) {
  return point.position <= streams().known_to_host.at(point.queue);
}

bool is_done(Point point) {
  return point.position <= streams().lines.at(point.queue).done;
}

Event record(Queue queue) {
  const auto time = std::make_shared<std::chrono::steady_clock::time_point>();
  const Point point = enqueue(queue, [time] {
    *time = std::chrono::steady_clock::now();
    return true;
  });
  return {point, streams().lines.at(queue).before, time};
}

void block(Queue queue, const Event& event) {
  enqueue(queue, [point = event.point] { return run_to(point); });
  merge(streams().lines.at(queue).before, event.before);
}

bool query(const Event& event) {
  if (!is_done(event.point)) {
    if (std::exchange(last_asked, event.time.get()) != event.time.get()) return false;
    if (!run_to(event.point)) return false;
    ++counts().waits;
  }
  merge(streams().known_to_host, event.before);
  return true;
}

void synchronize(const Event& event) {
  if (!is_done(event.point)) {
    ++counts().waits;
    ++counts().spinning_waits;
  }
  while (!run_to(event.point)) {
    machine_mutex().unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    machine_mutex().lock();
  }
  merge(streams().known_to_host, event.before);
}

Counts take_counts() {
  const std::scoped_lock lock(machine_mutex());
  return std::exchange(counts(), {});
}

void set_faults(const Faults& faults) {
  const std::scoped_lock lock(machine_mutex());
  streams().faults = faults;
}

void finish_all() {
  const std::scoped_lock lock(machine_mutex());
  for (Queue queue = 0; queue < std::ssize(streams().lines); ++queue) synchronize(record(queue));
}

}  // namespace stoker::simulator
