#include "stoker/runtime/stages/shuffle_stage.h"

#include <string>

#include "stoker/runtime/messages/units.h"

namespace stoker::detail {

std::size_t shuffle_read_ahead(const ShuffleOptions& options) {
  const std::size_t minimum = options.min_after_dequeue;
  if (minimum > SIZE_MAX / 4) throw ConfigError("the shuffle's min_after_dequeue is too large");
  if (options.capacity == automatic) return std::max<std::size_t>(minimum, 1);
  if (options.capacity <= minimum) {
    throw ConfigError("the shuffle's min_after_dequeue (" + std::to_string(minimum) +
                      ") must be below its capacity (" + std::to_string(options.capacity) +
                      "), or it could never give an element");
  }
  return std::max<std::size_t>(options.capacity - minimum - 1, 1);
}

std::exception_ptr window_too_large(std::size_t elements, std::size_t bytes, std::size_t wanted,
                                    std::size_t budget) {
  // Sizes vary, and reading ahead needs some room too.
  const std::size_t each = bytes / elements * 5 / 4 + 1;
  return std::make_exception_ptr(ConfigError(
      "the shuffle window does not fit in memory_budget=" + format_bytes(budget) + ": " +
      std::to_string(elements) + " of its " + std::to_string(wanted) + " records take " +
      format_bytes(bytes) + ". Raise memory_budget to " + format_bytes(each * wanted) +
      ", or lower common_queue_min (min_after_dequeue) to " +
      std::to_string(std::max<std::size_t>(budget / each, 1) - 1) + "."));
}

std::exception_ptr window_not_refilled() {
  return std::make_exception_ptr(
      StateMismatch("the data ended before the saved position. Was the state saved in an epoch "
                    "that num_epochs does not reach?"));
}

}  // namespace stoker::detail
