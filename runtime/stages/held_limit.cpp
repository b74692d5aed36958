#include "stoker/runtime/stages/held_limit.h"

#include "stoker/runtime/messages/units.h"

namespace stoker::detail {

std::exception_ptr HeldLimit::error(const Held& held) const {
  const std::size_t each = (held.bytes / held.elements * 5 / 4) + 1;  // Sizes vary.
  return std::make_exception_ptr(
      ConfigError(std::string(held.what) + " cannot fit in memory_budget=" + format_bytes(budget_) +
                  ": " + std::to_string(held.elements) + " of up to " +
                  std::to_string(held.most_elements) + " records take " + format_bytes(held.bytes) +
                  ". Raise memory_budget to " + format_bytes(each * held.most_elements) + ", or " +
                  std::string(held.advice) + "." + advice_for_workers(workers_)));
}

std::string advice_for_workers(std::size_t workers) {
  if (workers == 1) return "";
  return " Each of the " + std::to_string(workers) +
         " workers holds the records of all. With shard=files, each holds only its own. Files that "
         "are not compressed can also take global_shuffle, which needs no window.";
}

}  // namespace stoker::detail
