#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace stoker {

struct TraceOptions {
  /// The window that is recorded. Its clock starts with the first pipeline that is given the trace.
  std::chrono::duration<double> start{0};
  std::chrono::duration<double> duration{5};
  /// The window ends early at about this many events, of 32 bytes each.
  std::size_t max_events = 2'000'000;
};

/// A timeline of what threads and devices did, for Perfetto. Give it to `RunOptions::trace`, and
/// add spans of your own. Any thread may call it, and recording never throws or waits for storage.
///
/// A pipeline and a trainer record these rows. Without a trace, a task only tests one pointer.
///
/// - Each thread shows the stages' tasks, with their part in a mix, as in `read (part 2)`. A
///   clone's thread shows `copy to device`, `forward`, `backward`, `collect gradient` and `update`.
/// - `main` shows `next`, which is the wait for a batch or a step, and saves and validations.
/// - `steps` shows each step, with its number.
/// - `queue after …` shows a queue's depth in records or batches, sampled twice a millisecond. Of
///   more than four parts, it shows their sum.
/// - `cuda:0, clone 0` and `cuda:0, uploads` show the same work as the GPU ran it, timed by CUDA's
///   events.
///
/// `TraceFile`, in tools/trace/trace_file.h, writes the file, and replaces it when a long step that
/// began in the window ends.
class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  struct Span {
    std::string_view name;
    Clock::time_point begin;
    Clock::time_point end;
    /// A row of its own, such as a GPU's. By default the calling thread's. Spans of one row must
    /// nest.
    std::string_view row;
    /// Shown with the span, unless it is 0.
    std::uint64_t step = 0;
  };

  /// A span or a count as it was recorded. Its times count from the start of the clock.
  struct Event {
    std::string_view name;
    std::chrono::nanoseconds begin{};
    std::chrono::nanoseconds duration{};
    /// The number of a span's row. A count has none.
    std::optional<std::size_t> row;
    /// A span's step, or a count's value.
    std::uint64_t value = 0;
  };

  /// A span of the calling thread, for as long as this lives. With no trace it does nothing.
  class Scope {
   public:
    Scope(Trace* trace, std::string_view name) noexcept : trace_(trace), name_(name) {
      if (trace_ != nullptr) begin_ = Clock::now();
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (trace_ != nullptr) trace_->add({name_, begin_, Clock::now()});
    }

   private:
    Trace* trace_;
    std::string_view name_;
    Clock::time_point begin_;
  };

  /// Throws ConfigError for a window that starts before 0, or has no length.
  explicit Trace(const TraceOptions& options = {});
  ~Trace();

  /// Only the first call counts.
  void start_clock() noexcept;
  /// Whether any of that time is in the window.
  bool covers(Clock::time_point begin, Clock::time_point end) const noexcept {
    return begin < closes_.load(std::memory_order_acquire) &&
           end >= opens_.load(std::memory_order_relaxed);
  }
  /// When the window ends, once the clock has started.
  std::optional<Clock::time_point> closes() const noexcept;

  /// Keeps the span whole, if any of it is in the window.
  void add(const Span& span) noexcept;
  /// A value that is drawn over time.
  void count(std::string_view name, Clock::time_point time, std::uint64_t value) noexcept;

  /// The events so far. A span that outlasts the window comes when it ends.
  std::size_t size() const noexcept;
  /// Passes the events so far to `event`. Each row goes to `row` with its number and its name,
  /// before its first span. `write_trace`, in stoker/tools/trace/trace_json.h, makes a file of
  /// them.
  void visit(const std::function<void(std::size_t, std::string_view)>& row,
             const std::function<void(const Event&)>& event) const;

 private:
  class Events;
  struct Lane;
  template <class Add>
  void record(std::size_t lane, const Add& add) noexcept;

  TraceOptions options_;
  std::atomic<Clock::time_point> opens_{Clock::time_point::max()};
  std::atomic<Clock::time_point> closes_{Clock::time_point::min()};
  std::atomic<Clock::time_point> origin_{Clock::time_point::min()};
  std::vector<Lane> lanes_;
  alignas(64) std::atomic<std::size_t> size_{0};
};

}  // namespace stoker
