#pragma once

#include <cstddef>
#include <exception>
#include <string>
#include <string_view>

#include "stoker/runtime/scheduler/stage.h"

namespace stoker::detail {

/// For a stage whose order decides how many elements it holds, so that it cannot hold fewer.
class HeldLimit {
 public:
  HeldLimit() = default;
  explicit HeldLimit(const Settings& settings) noexcept
      : budget_(settings.memory_budget), workers_(settings.workers) {}

  /// A very small budget is allowed a few batches' worth.
  bool is_passed_by(std::size_t bytes) const noexcept {
    constexpr std::size_t tolerance = std::size_t{16} << 20U;
    return bytes > tolerance && bytes - tolerance > budget_;
  }

  struct Held {
    std::string_view what;
    std::size_t elements = 0;
    std::size_t bytes = 0;
    std::size_t most_elements = 0;
    /// What else would help.
    std::string_view advice;
  };
  /// A ConfigError with the budget that would do.
  std::exception_ptr error(const Held& held) const;

 private:
  std::size_t budget_ = 0;
  std::size_t workers_ = 1;
};

/// Sentences to add to such a message, where the number of workers is to blame.
std::string advice_for_workers(std::size_t workers);

}  // namespace stoker::detail
