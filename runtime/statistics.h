#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace stoker {

/// What a stage has counted in its elements, by name.
using Counts = std::map<std::string, std::uint64_t>;

struct QueueStatistics {
  std::size_t size = 0;
  std::size_t capacity = 0;
  std::size_t bytes = 0;
  /// From 0 to 1, averaged over time. A queue is full when it meets either of its limits.
  double mean_fill = 0;
};

struct StageStatistics {
  std::string name;
  /// How many of its tasks may run at once.
  std::size_t concurrency = 1;
  /// How many could, however many cores there were: 1 for a serial stage, or 0 for no limit.
  std::size_t max_concurrency = 0;
  /// How many it has put out.
  std::uint64_t elements = 0;
  /// Summed over its tasks, so it can exceed the time that has passed.
  double busy_seconds = 0;
  /// The part of `busy_seconds` that an adaptive stage slept, as for storage.
  double blocked_seconds = 0;
  /// Time with no task running, for want of input.
  double input_wait_seconds = 0;
  /// Time with no task running, because its queue was full.
  double output_wait_seconds = 0;
  /// The queue that it fills.
  QueueStatistics queue;
  /// The stages that feed it, as indices of `Statistics::stages`. A source has none.
  std::vector<std::size_t> inputs;
  /// Which part of a mix, a concat or a zip it is in: "2", or "2.0" for the first part of that. It
  /// is empty for a stage whose elements go straight on to the consumer.
  std::string part;
  /// How many stages it stands for. See `combine_parts`.
  std::size_t copies = 1;
  /// Most stages have none.
  Counts counts;
};

/// A pipeline's totals since it started.
struct Statistics {
  double seconds = 0;
  /// Time spent inside `next` with nothing to deliver, summed over the consumers.
  double consumer_wait_seconds = 0;
  /// Time in the scheduler, which hands work from stage to stage on one thread at a time.
  double scheduler_seconds = 0;
  std::uint64_t delivered = 0;
  /// How often a bad record was skipped, in all epochs, and before a restored state too.
  std::uint64_t skipped = 0;
  std::size_t threads = 0;
  std::size_t memory_budget = 0;
  /// The most bytes that windows, queues and work under way have held together.
  std::size_t peak_memory_bytes = 0;
  /// Each stage comes after those that feed it, so the last is the one before the consumer.
  std::vector<StageStatistics> stages;
};

/// The sums of all the stages' `counts`.
Counts counts_of(const Statistics& statistics);

/// What happened between two snapshots of one pipeline, for leaving a warm-up out.
Statistics statistics_between(const Statistics& earlier, const Statistics& later);

/// Tables, pictures and traces show up to this many parts one by one.
inline constexpr std::size_t most_parts_shown = 4;

/// Shortens the statistics of a pipeline with more than `most_parts` parts. The parts' stages that
/// have one name become one stage of the part "all", with their counts, busy times and queues
/// summed, and their waits and fills averaged. Any other pipeline's are returned as they are.
Statistics combine_parts(Statistics statistics, std::size_t most_parts = most_parts_shown);

/// "shuffle", "shuffle (part 2)", or "shuffle (1000 parts)" for a combined stage.
std::string full_name(const StageStatistics& stage);

namespace detail {
inline std::string stage_in_part(const std::string& name, const std::string& part) {
  return part.empty() ? name : name + " (part " + part + ")";
}

/// "2_shuffle", for the index 1. Stages can share a name, and viewers sort by it.
inline std::string stage_label(std::size_t index, const std::string& name) {
  return std::to_string(index + 1) + "_" + name;
}
}  // namespace detail

}  // namespace stoker
