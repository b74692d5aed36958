#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "stoker/runtime/state/progress.h"

namespace stoker::detail {

/// All the stages that lead to one input of a junction, which is a stage with several inputs. The
/// junction calls it under the graph's lock, but for `save` and `trim`.
///
/// The scheduler looks only at the stages around which something has changed. So a junction must
/// call `wake` whenever it takes from the input's queue.
class Upstream {
 public:
  virtual ~Upstream() = default;

  /// Has the scheduler look at these stages again. They do no work before the first call.
  virtual void wake() = 0;
  /// As `wake`, for an input that the junction waits for. Its jobs go before the other inputs'.
  virtual void hurry() = 0;

  /// The state of these stages, as text of its own, after `output` of their last queue.
  virtual std::string save(Progress output) const = 0;
  /// In this method and the next two, an empty text is the state of stages that have not begun.
  virtual void restore(const std::string& saved) = 0;
  /// See the methods of Stage that have these names.
  virtual std::optional<std::uint64_t> epoch_of_other(const std::string& saved) = 0;
  virtual void restart(std::uint64_t epoch, const std::string& saved) = 0;
  virtual void trim(std::uint64_t ordinal) = 0;
};

}  // namespace stoker::detail
