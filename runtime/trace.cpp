#include "stoker/runtime/trace.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <pthread.h>
#include <unistd.h>

#include "stoker/runtime/error.h"

namespace stoker {
namespace {

// Threads that record into one list wait for each other, which slowed small records by 3%.
constexpr std::size_t thread_lanes = 64;
constexpr std::size_t shared_lane = thread_lanes;  // For counters and named rows.

std::size_t own_lane() noexcept {
  static std::atomic<std::size_t> threads = 0;
  thread_local const std::size_t lane = threads++ % thread_lanes;
  return lane;
}

}  // namespace

class Trace::Events {
 public:
  std::size_t rows() const noexcept { return rows_.size(); }

  void add(const Span& span, Clock::time_point origin) {
    const std::uint32_t row = span.row.empty() ? own_row() : row_called(span.row);
    events_.push_back(
        {std::max(span.begin, origin), span.end, span.step, number_of(span.name), row});
  }

  void count(std::string_view name, Clock::time_point time, std::uint64_t value) {
    events_.push_back({time, time, value, number_of(name), no_row});
  }

  // Its rows are numbered from `first_row`.
  void visit(const std::function<void(std::size_t, std::string_view)>& row,
             const std::function<void(const Event&)>& event, Clock::time_point origin,
             std::size_t first_row) const {
    for (std::size_t i = 0; i < rows_.size(); ++i) row(first_row + i, rows_[i]);
    for (const Stored& stored : events_) {
      event({.name = names_[stored.name],
             .begin = std::max(stored.begin, origin) - origin,
             .duration = std::max(stored.end, stored.begin) - stored.begin,
             .row = stored.row == no_row ? std::nullopt : std::optional(first_row + stored.row),
             .value = stored.value});
    }
  }

 private:
  static constexpr std::uint32_t no_row = UINT32_MAX;

  struct Stored {
    Clock::time_point begin;
    Clock::time_point end;
    std::uint64_t value = 0;
    std::uint32_t name = 0;
    std::uint32_t row = 0;
  };

  std::uint32_t number_of(std::string_view name) {
    if (const auto known = numbers_.find(name); known != numbers_.end()) return known->second;
    names_.emplace_back(name);
    return numbers_.emplace(name, names_.size() - 1).first->second;
  }

  std::uint32_t row_called(std::string_view name) {
    if (const auto known = named_rows_.find(name); known != named_rows_.end()) return known->second;
    rows_.emplace_back(name);
    return named_rows_.emplace(name, rows_.size() - 1).first->second;
  }

  std::uint32_t own_row() {
    const pthread_t self = pthread_self();
    if (const auto known = thread_rows_.find(self); known != thread_rows_.end())
      return known->second;
    std::array<char, 16> name{};
    pthread_getname_np(self, name.data(), name.size());
    rows_.emplace_back(gettid() == getpid() ? "main" : name.data());
    return thread_rows_.emplace(self, rows_.size() - 1).first->second;
  }

  std::deque<Stored> events_;
  std::vector<std::string> names_;
  std::map<std::string, std::uint32_t, std::less<>> numbers_;
  std::vector<std::string> rows_;
  std::map<std::string, std::uint32_t, std::less<>> named_rows_;
  std::map<pthread_t, std::uint32_t> thread_rows_;
};

struct alignas(64) Trace::Lane {
  Events copy() const {
    const std::scoped_lock lock(mutex);
    return events;
  }

  mutable std::mutex mutex;
  Events events;
};

Trace::Trace(const TraceOptions& options) : options_(options), lanes_(thread_lanes + 1) {
  const bool sound = options.start.count() >= 0 && options.duration.count() > 0;
  if (!sound)
    throw ConfigError("a trace must start at 0 seconds or later, and last for more than 0");
}

Trace::~Trace() = default;

void Trace::start_clock() noexcept {
  const Clock::time_point now = Clock::now();
  Clock::time_point unset = Clock::time_point::min();
  if (!origin_.compare_exchange_strong(unset, now)) return;
  const auto after = [now](std::chrono::duration<double> time) {
    constexpr std::chrono::duration<double> never = std::chrono::years(30);
    return now + std::chrono::duration_cast<Clock::duration>(std::min(time, never));
  };
  opens_ = after(options_.start);
  closes_ = after(options_.start + options_.duration);
}

std::optional<Trace::Clock::time_point> Trace::closes() const noexcept {
  const Clock::time_point time = closes_;
  return time == Clock::time_point::min() ? std::nullopt : std::optional(time);
}

template <class Add>
void Trace::record(std::size_t lane, const Add& add) noexcept {
  try {
    if (size_ < options_.max_events) {
      const std::scoped_lock lock(lanes_[lane].mutex);
      add(lanes_[lane].events);
      ++size_;
      return;
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is full, as below.
  }
  closes_ = std::min(closes_.load(), Clock::now());
}

void Trace::add(const Span& span) noexcept {
  if (!covers(span.begin, span.end)) return;
  record(span.row.empty() ? own_lane() : shared_lane,
         [&](Events& events) { events.add(span, origin_); });
}

void Trace::count(std::string_view name, Clock::time_point time, std::uint64_t value) noexcept {
  if (!covers(time, time)) return;
  record(shared_lane, [&](Events& events) { events.count(name, time, value); });
}

std::size_t Trace::size() const noexcept {
  return size_;
}

void Trace::visit(const std::function<void(std::size_t, std::string_view)>& row,
                  const std::function<void(const Event&)>& event) const {
  std::size_t first_row = 0;
  for (const Lane& lane : lanes_) {
    const Events events = lane.copy();  // No thread that records has to wait for the visitor.
    events.visit(row, event, origin_, first_row);
    first_row += events.rows();
  }
}

}  // namespace stoker
