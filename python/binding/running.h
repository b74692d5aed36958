#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "stoker/pipeline/dataset/skip_log.h"
#include "stoker/python/binding/value.h"
#include "stoker/runtime/stream.h"

namespace stoker::python {

/// A pipeline that has started. It closes itself at the end of the data and at an error, and still
/// knows its position and statistics afterwards. The GIL guards it.
class Running {
 public:
  using AnyStream = std::variant<Stream<Batch>, Stream<Value>>;

  Running(AnyStream stream, std::shared_ptr<const detail::SkipLog> skips);
  Running(Running&&) = default;
  Running& operator=(Running&&) = default;
  ~Running() = default;

  /// Appends the next element to `taken`, or raises StopIteration or TimeoutError. It waits without
  /// the GIL, and signals interrupt it.
  ///
  /// A signal's handler can also raise just as this returns, when a result would be lost. So the
  /// caller finds the element in its list, and can `put_back` what it could not hand over.
  void next(nb::list taken, std::optional<double> timeout_seconds);
  void put_back(nb::object element) { unread_.emplace_back(std::move(element)); }
  /// Whether `next` has thrown an error of the pipeline's, and not of a signal or of `on_skip`.
  bool failed() const noexcept { return failed_; }
  bool ended() const noexcept { return ended_; }
  bool is_open() const noexcept { return stream_ != nullptr; }
  /// How many elements the caller has kept.
  std::uint64_t handed() const noexcept { return taken_ - unread_.size(); }
  /// When `next` last returned, on a clock that all pipelines share. 0 if it never has.
  std::int64_t last_used() const noexcept { return last_used_; }

  /// Counts the last `unused` elements as not delivered: once it is closed, at most one.
  std::string save(std::size_t unused) const;
  std::string statistics() const;
  void close();

 private:
  nb::object next_until(detail::Deadline deadline);
  template <class T>
  nb::object wait_for(Stream<T>& stream, detail::Deadline deadline);

  std::shared_ptr<AnyStream> stream_;  // Null once it is closed.
  std::shared_ptr<const detail::SkipLog> skips_;
  std::vector<Object> unread_;
  std::uint64_t taken_ = 0;
  std::int64_t last_used_ = 0;
  std::uint32_t forks_;
  std::string last_position_;
  std::string position_before_last_;
  std::string why_no_position_;
  std::string last_statistics_;
  bool ended_ = false;
  bool failed_ = false;
};

void bind_running(nb::module_& module);

}  // namespace stoker::python
