#include "stoker/runtime/scheduler/depth_tracer.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace stoker::detail {

DepthTracer::DepthTracer(Trace& trace, const StageTree& tree) : trace_(&trace) {
  const bool has_many_parts = tree.branches().size() - 1 > most_parts_shown;
  const Node* consumer = tree.trunk().nodes().back().get();
  for (const auto& branch : tree.branches()) {
    for (const auto& node : branch->nodes()) {
      if (node.get() == consumer) continue;
      const bool is_shared = has_many_parts && branch->is_part();
      const std::string label =
          is_shared ? node->stage().traits.name + " (all parts)" : node->label();
      auto counter = std::ranges::find_if(counters_, [&](const Counter& known) {
        return is_shared && known.name.ends_with("_" + label);
      });
      if (counter == counters_.end()) {
        counter =
            counters_.insert(counter, {"queue after " + stage_label(counters_.size(), label)});
      }
      queues_[node.get()] = {static_cast<std::size_t>(counter - counters_.begin())};
    }
  }
}

void DepthTracer::observe(const Branch& branch) {
  for (const auto& node : branch.nodes()) {
    const auto found = queues_.find(node.get());
    if (found == queues_.end()) continue;
    const std::size_t depth = node->stage().queue().size;
    counters_[found->second.counter].depth += depth - std::exchange(found->second.depth, depth);
  }
}

void DepthTracer::sample(Trace::Clock::time_point now, bool graph_rests) {
  const bool due = now - sampled_ >= std::chrono::microseconds(500);
  if (due) sampled_ = now;
  for (Counter& counter : counters_) {
    const auto report = [&](Trace::Clock::time_point time) {
      if (counter.held == counter.reported || !trace_->covers(time, time)) return;
      trace_->count(counter.name, time, counter.reported = counter.held);
    };
    if (due) report(seen_);
    counter.held = counter.depth;
    if (graph_rests) report(now);
  }
  seen_ = now;
}

}  // namespace stoker::detail
