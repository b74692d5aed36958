#pragma once

#include <array>
#include <csetjmp>
#include <new>
#include <string>
#include <string_view>

#include "stoker/runtime/error.h"

namespace stoker::image::detail {

/// Turns a C library's fatal errors into DataError. Its error handler must not return, and an
/// exception may not cross its frames, which leaves longjmp.
// NOLINTBEGIN(modernize-avoid-setjmp-longjmp): see above
class ErrorTrap {
 public:
  /// `preface` is put before each of the library's messages, and outlives the trap.
  explicit ErrorTrap(std::string_view preface) noexcept : preface_(preface) {}

  /// Runs `calls`, which may be left at any call into the library, and so must hold no object with
  /// a destructor. Not inlined, so that the caller's variables are safe from the jump.
  template <class Calls>
  [[gnu::noinline]] void run(const Calls& calls) {
    switch (setjmp(resume_)) {
      case 0:
        calls();
        return;
      case bad_data:
        throw DataError(std::string(preface_) + message_.data());
      default:
        throw std::bad_alloc();
    }
  }

  /// For the error handler, while `run` is active.
  [[noreturn]] void raise(std::string_view message) noexcept {
    message_[message.copy(message_.data(), message_.size() - 1)] = '\0';
    std::longjmp(resume_, bad_data);
  }

  /// Not the image's fault, so it must not be skipped as a bad record.
  [[noreturn]] void raise_out_of_memory() noexcept { std::longjmp(resume_, out_of_memory); }

 private:
  static constexpr int bad_data = 1;
  static constexpr int out_of_memory = 2;

  std::string_view preface_;
  std::array<char, 256> message_{};
  std::jmp_buf resume_{};
};
// NOLINTEND(modernize-avoid-setjmp-longjmp)

}  // namespace stoker::image::detail
