#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"

namespace stoker::detail {

/// What a ZipStage does that does not depend on the types of its elements. It needs the graph's
/// lock.
///
/// Each output is made of the inputs that have its ordinal, so the state is only the parts'.
class ZipInputs {
 public:
  void add(const QueueState& queue) { queues_.push_back(&queue); }
  void connect(std::vector<Upstream*> parts) { parts_ = std::move(parts); }

  void update();
  /// Whether each part has an element or has ended.
  bool are_ready() const noexcept { return awaited_ == queues_.size(); }
  /// How many elements every part has. The caller then takes some from each.
  std::size_t begin_taking();
  /// Why there are none: null if all the parts have ended together.
  std::exception_ptr reason_for_end() const;

  /// See the methods of Stage that have these names.
  void save(const Progress& output, StateWriter& state) const;
  void restore(StateReader& state);
  std::optional<std::uint64_t> epoch_of_other(StateReader state) const;
  void restart(std::uint64_t epoch);
  void trim(std::uint64_t ordinal);

  /// The error for a part whose epoch has ended before another's.
  static std::exception_ptr unequal_lengths(std::size_t shorter, std::size_t longer);

 private:
  std::vector<const QueueState*> queues_;
  std::vector<Upstream*> parts_;
  bool has_woken_parts_ = false;
  std::size_t awaited_ = 0;  // The parts before it have an element or have ended.
  bool has_hurried_ = false;
};

}  // namespace stoker::detail
