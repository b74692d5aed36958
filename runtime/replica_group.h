#pragma once

#include <cstddef>
#include <stop_token>

namespace stoker {

struct ReplicaShape {
  std::size_t members = 1;
  /// A step's phases run in order, and one begins when every member has finished the one before.
  std::size_t phases = 1;
  /// The cores that a member keeps busy while it works, which the other stages then leave alone.
  /// 0 suits a member that mostly waits, as for a GPU.
  std::size_t cores_each = 0;
};

/// Replicas that work on each element together, such as a model's clones. See `Flow::replicate`.
///
/// Each member has one thread of its own for the pipeline's life, and may block. The graph keeps
/// the members in step, so they need no barrier, and what one wrote in a phase is visible to all in
/// the next. When a member throws, the step ends with that phase and the consumer gets the error.
template <class In, class Out>
class ReplicaGroup {
 public:
  using Output = Out;

  virtual ~ReplicaGroup() = default;

  /// The flow asks this once, in `replicate`.
  virtual ReplicaShape shape() const = 0;

  /// Called on `member`'s thread. `upcoming` is the next step's element if it had been prefetched
  /// when this phase began, else null; it does not count as consumed. Members of one phase all see
  /// the same, and an element that was shown once is certain to be the next step's. A member that
  /// waits should watch `stop`.
  virtual void work(std::size_t member, std::size_t phase, const In& current, const In* upcoming,
                    const std::stop_token& stop) = 0;

  /// The step's result. Called on member 0's thread, after the last phase.
  virtual Out report() = 0;
};

}  // namespace stoker
