#pragma once

#include <cstddef>
#include <iterator>
#include <optional>
#include <utility>

namespace stoker::detail {

/// An input iterator over whatever has `std::optional<T> next()`.
template <class Source, class T>
class NextIterator {
 public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;

  NextIterator(Source& source) : source_(&source), current_(source.next()) {}
  T& operator*() const { return *current_; }
  NextIterator& operator++() {
    current_.reset();  // Frees the element's memory for the next one.
    if (std::optional<T> next = source_->next()) current_.emplace(std::move(*next));
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const noexcept { return !current_; }

 private:
  Source* source_;
  mutable std::optional<T> current_;
};

}  // namespace stoker::detail
