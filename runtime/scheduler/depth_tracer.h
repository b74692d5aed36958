#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "stoker/runtime/scheduler/stage_tree.h"
#include "stoker/runtime/trace.h"

namespace stoker::detail {

/// Draws the depths of a graph's queues in a trace. Where there are many parts, their stages of one
/// name share a counter, which shows the sum. The graph's lock guards it.
///
/// Depths can change a hundred thousand times a second, so they are sampled: whenever the graph
/// rests, and otherwise twice a millisecond. A sample reports the depth that held until now, with
/// its own time, so that the depths during a stall are exact.
class DepthTracer {
 public:
  /// The trace must outlive it.
  DepthTracer(Trace& trace, const StageTree& tree);

  /// Reads the depths of a branch that may have changed.
  void observe(const Branch& branch);
  void sample(Trace::Clock::time_point now, bool graph_rests);

 private:
  struct Counter {
    std::string name;
    std::size_t depth = 0;
    std::size_t held = 0;  // The depth at the last call of `sample`.
    std::size_t reported = SIZE_MAX;
  };
  struct Queue {
    std::size_t counter = 0;
    std::size_t depth = 0;
  };

  Trace* trace_;
  std::vector<Counter> counters_;
  std::unordered_map<const Node*, Queue> queues_;
  Trace::Clock::time_point seen_;
  Trace::Clock::time_point sampled_;
};

}  // namespace stoker::detail
