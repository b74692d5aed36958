#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include <c10/core/Stream.h>

#include "tests/accelerator/simulator/simulator.h"

namespace stoker::simulator {

/// The default stream, and a pool for each of two priorities.
inline constexpr int pool_size = 8;
inline constexpr int streams_per_device = 1 + 2 * pool_size;

/// A stream's number among those of all the devices.
using Queue = int;
/// For each queue, how much of its work is certain to come before something: a vector clock.
using Clock = std::array<std::uint64_t, std::size_t{device_count} * streams_per_device>;

/// The place in a queue just after one piece of work.
struct Point {
  Queue queue = 0;
  std::uint64_t position = 0;
};

struct Event {
  Point point;
  Clock before{};
  std::shared_ptr<std::chrono::steady_clock::time_point> time;
};

/// Guards all of the simulator's state. Callers of the functions below hold it.
std::recursive_mutex& machine_mutex();
Counts& counts();
Faults& faults();

Queue queue_of(const c10::Stream& stream);
/// The calling thread's.
Queue current_queue(c10::DeviceIndex device);

/// `work` returns false if it cannot run yet, and is then tried again.
Point enqueue(Queue queue, std::function<bool()> work);
/// Does a queue's work up to `point`, and whatever that waits for. False if some cannot run yet.
bool run_to(Point point);
/// Whether `point` is certain to come before the next work of `queue`.
bool precedes(Point point, Queue queue);
/// Whether the host knows that it is past.
bool is_known_done(Point point);
bool is_done(Point point);

Event record(Queue queue);
void block(Queue queue, const Event& event);
/// False the first time that a thread asks for an event that is not reached. If it asks again with
/// no work given in between, it is waiting, and the work is done.
bool query(const Event& event);
/// Call it with the mutex held just once.
void synchronize(const Event& event);

}  // namespace stoker::simulator
