#include "stoker/runtime/stages/shuffle_stage.h"

#include <string>

#include "stoker/runtime/messages/units.h"
#include "stoker/runtime/stages/held_limit.h"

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

std::exception_ptr window_too_large(const FullWindow& window) {
  // Sizes vary, and reading ahead needs some room too. The other parts are taken to be like this.
  const std::size_t each = (window.bytes / window.elements * 5 / 4 + 1) * window.budget_shares;
  const std::string others = window.held_by_others == 0 ? ""
                                                        : ", and the other parts hold " +
                                                              format_bytes(window.held_by_others);
  return std::make_exception_ptr(ConfigError(
      "the shuffle window does not fit in memory_budget=" + format_bytes(window.budget) + ": " +
      std::to_string(window.elements) + " of its " + std::to_string(window.wanted_elements) +
      " records take " + format_bytes(window.bytes) + others + ". Raise memory_budget to " +
      format_bytes(std::max(each * window.wanted_elements,
                            window.held_by_others + window.held_by_others / 4 +
                                each / window.budget_shares * window.wanted_elements)) +
      ", or lower common_queue_min (min_after_dequeue) to " +
      std::to_string(std::max<std::size_t>(window.budget / each, 1) - 1) + "." +
      advice_for_workers(window.workers)));
}

std::exception_ptr window_not_refilled() {
  return std::make_exception_ptr(
      StateMismatch("the data ended before the saved position. Was the state saved in an epoch "
                    "that num_epochs does not reach?"));
}

}  // namespace stoker::detail
