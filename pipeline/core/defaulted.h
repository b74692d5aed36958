#pragma once

namespace stoker {

/// An option that reads and assigns as a plain value, and remembers whether it was ever assigned.
/// While it was not, Stoker may choose another value that suits the data.
template <class T, T initial>
class Defaulted {
 public:
  Defaulted() = default;
  Defaulted(T value) noexcept : value_(value), is_set_(true) {}

  operator T() const noexcept { return value_; }
  bool is_set() const noexcept { return is_set_; }

 private:
  T value_ = initial;
  bool is_set_ = false;
};

}  // namespace stoker
