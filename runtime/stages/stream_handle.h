#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>

#include "stoker/runtime/identity.h"
#include "stoker/runtime/statistics.h"

namespace stoker::detail {

/// How many deliveries back a position can be saved.
inline constexpr std::size_t most_unread = 16;

/// A time-out longer than the clock can express is cut to a century.
template <class Rep, class Period>
std::chrono::steady_clock::time_point deadline_after(std::chrono::duration<Rep, Period> timeout) {
  using Seconds = std::chrono::duration<double>;
  const Seconds cut = std::clamp<Seconds>(timeout, Seconds(0), std::chrono::years(100));
  return std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::nanoseconds>(cut);
}

/// An element that is being delivered, with its type erased.
struct AnyElement {
  std::shared_ptr<void> storage;
  void* value = nullptr;  // Null for a failure.
  std::exception_ptr error;
  Identity identity;
};

struct Delivery {
  AnyElement element;
  bool ended = false;
};

struct Deadline {
  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::time_point::max();
  /// Unless it is firm, the consumer may run jobs while it waits, and one can make it late.
  bool firm = false;
};

class Graph;
class SinkStage;

/// One consumer's hold on a running graph: a Stream without its type. The last one shuts it down.
/// In a forked child it only throws, and never touches the graph.
class StreamHandle {
 public:
  /// `owner` shuts the graph down when its last copy goes.
  StreamHandle(std::shared_ptr<Graph> owner, SinkStage& sink, std::size_t consumer) noexcept;
  StreamHandle(StreamHandle&&) noexcept = default;
  StreamHandle& operator=(StreamHandle&& other) noexcept;
  ~StreamHandle();

  Delivery next(Deadline deadline) const;
  std::string save(std::size_t unread) const;
  Statistics statistics() const;
  void cancel() const;

 private:
  SinkStage& sink() const;

  std::shared_ptr<Graph> owner_;
  SinkStage* sink_;
  std::size_t consumer_;
  std::uint32_t forks_;
};

}  // namespace stoker::detail
