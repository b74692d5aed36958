#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "stoker/runtime/context.h"

namespace stoker {

/// A stage of your own that keeps state from one element to the next. See `Flow::through`.
///
/// It sees the elements in order, one call at a time, though not always on the same thread. What it
/// emits must follow from its input alone. A DataError from it marks one bad element.
template <class In, class Out>
class Operator {
 public:
  using Output = Out;

  virtual ~Operator() = default;

  virtual void process(In value, Emitter<Out>& out, Context& context) = 0;

  /// Called after an epoch's last element, to emit whatever is held back.
  virtual void flush(Emitter<Out>& /*out*/) {}

  /// True for one that is to be flushed only at the end of the data. That suits an operator after
  /// a mix, where the epoch can change from each element to the next.
  virtual bool spans_epochs() const { return false; }

  /// The counters from which `restore` could carry on at this point, or nothing while elements are
  /// held back. Asked after every call, so keep it short. A restored pipeline replays its input
  /// from the last point that had an answer, and drops the outputs that were delivered before.
  virtual std::optional<std::string> save() const = 0;

  /// False for one that always holds elements back, such as a replay buffer. Its pipeline then
  /// logs no positions, since the log would grow without end, and refuses to save.
  virtual bool can_save() const { return true; }

  /// Called at most once, before any element.
  virtual void restore(std::string_view saved) = 0;
};

}  // namespace stoker
