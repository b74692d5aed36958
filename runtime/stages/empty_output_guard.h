#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>

#include "stoker/runtime/error.h"

namespace stoker::detail {

/// Turns a DataError into an error that stops the run, for a stage that is `in_step`.
std::exception_ptr not_for_skipping(const std::exception_ptr& error);
/// Does the same for an endless source that gives nothing but bad records.
std::exception_ptr only_bad_records(const std::exception_ptr& last);

/// Notices a stage that drops everything. On an endless source that would be a hang.
class EmptyOutputGuard {
 public:
  /// `enough` inputs in a row must give nothing, with a whole epoch among them.
  explicit EmptyOutputGuard(std::uint64_t enough = 10'000) noexcept : enough_(enough) {}

  /// Takes each input's number of outputs and its epoch, in order.
  bool exceeded_after(std::size_t outputs, std::uint64_t epoch) noexcept {
    if (dropped_ == 0) first_epoch_ = epoch;
    dropped_ = outputs > 0 ? 0 : dropped_ + 1;
    // Random sampling can leave an epoch of a tiny data set empty, so one epoch alone proves
    // little.
    return dropped_ >= enough_ && epoch > first_epoch_ + 1;
  }

  std::exception_ptr error(const std::string& stage) const {
    return std::make_exception_ptr(Error("the stage '" + stage + "' has dropped " +
                                         std::to_string(dropped_) +
                                         " elements in a row, a whole epoch among them, and its "
                                         "source never ends. Check what it keeps."));
  }

 private:
  std::uint64_t enough_;
  std::uint64_t dropped_ = 0;
  std::uint64_t first_epoch_ = 0;
};

}  // namespace stoker::detail
