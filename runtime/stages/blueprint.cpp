#include "stoker/runtime/stages/blueprint.h"

#include <string>
#include <utility>

#include "stoker/runtime/scheduler/graph.h"
#include "stoker/runtime/stages/shuffle_stage.h"
#include "stoker/runtime/stages/sink_stage.h"

namespace stoker::detail {

Blueprint Blueprint::for_source(const SourceOptions& options, bool indexed) {
  if (options.num_epochs == 0) throw ConfigError("num_epochs must be at least 1, or endless");
  if (options.interleave == 0) throw ConfigError("interleave must be at least 1");
  Blueprint blueprint;
  blueprint.settings_.repeats = options.num_epochs > 1;
  blueprint.settings_.endless = options.num_epochs == endless;
  blueprint.permutable_ = indexed;
  return blueprint;
}

Blueprint Blueprint::for_live_source() {
  Blueprint blueprint;
  blueprint.settings_.replayable = false;
  return blueprint;
}

void Blueprint::add(std::unique_ptr<Stage> stage, Role role) {
  if (shared_rows_ != 0 && role != Role::one_to_one && !std::exchange(closes_share_, false)) {
    throw ConfigError("'" + stage->traits.name +
                      "' cannot follow a worker's share, or the workers would fall out of step. "
                      "Put it before the share.");
  }
  stage->traits.in_step = share_batched_ && role == Role::one_to_one;
  permutable_ &= role == Role::source || role == Role::one_to_one;
  if (!permutable_) size_.reset();
  source_order_free_ &= role != Role::regrouping;
  stages_.push_back(std::move(stage));
}

bool Blueprint::begin_shuffle(const ShuffleOptions& options) {
  shuffle_read_ahead(options);
  lose_order("is shuffled. Shuffle after the zip instead");
  if (!seed_) seed_ = options.seed;
  settings_.shuffle_source |= source_order_free_;
  return !permutable_;
}

bool Blueprint::begin_batch(std::size_t size) {
  if (size == 0) throw ConfigError("the batch size must be at least 1");
  if (shared_rows_ == 0 || share_batched_) return false;
  if (size != shared_rows_) {
    throw ConfigError("the batch size (" + std::to_string(size) +
                      ") must equal the share's batch_size x num_clones (" +
                      std::to_string(shared_rows_) + ")");
  }
  share_batched_ = closes_share_ = true;
  return true;
}

std::vector<StreamHandle> Blueprint::start(QueueState& last, std::function<AnyElement()> take,
                                           const FanOutOptions& fan_out,
                                           const RunOptions& options) {
  if (shared_rows_ != 0 && !share_batched_) throw ConfigError("a share must end in a batch");
  if (fan_out.consumers == 0 || fan_out.capacity == 0) {
    throw ConfigError("a fan-out needs at least one consumer, and a capacity of at least 1");
  }
  if (options.executor && !options.executor->enqueue) {
    throw ConfigError("the executor has no enqueue function");
  }
  auto last_stage = std::make_unique<SinkStage>(last, std::move(take), fan_out, options);
  SinkStage& sink = *last_stage;
  stages_.push_back(std::move(last_stage));
  settings_.seed = options.seed.value_or(seed_.value_or(0));
  settings_.skips = options.on_error == OnError::skip;
  settings_.source_seed = seed_.value_or(settings_.seed);

  const std::shared_ptr<Graph> graph = Graph::start(std::move(*this).plan(1), options);
  const std::shared_ptr<Graph> owner(graph.get(), [graph](Graph* /*same*/) { graph->shut_down(); });
  sink.attach(*graph);
  std::vector<StreamHandle> handles;
  handles.reserve(fan_out.consumers);
  for (std::size_t i = 0; i < fan_out.consumers; ++i) handles.emplace_back(owner, sink, i);
  return handles;
}

void check(const ShareOptions& options) {
  if (options.batch_size == 0 || options.num_clones == 0 || options.worker_replicas == 0) {
    throw ConfigError("batch_size, num_clones and worker_replicas must each be at least 1");
  }
  if (options.batch_size > (SIZE_MAX >> 16U) / options.num_clones / options.worker_replicas) {
    throw ConfigError("batch_size x num_clones x worker_replicas is too large");
  }
  if (options.task >= options.worker_replicas) {
    throw ConfigError("task (" + std::to_string(options.task) +
                      ") must be below worker_replicas (" +
                      std::to_string(options.worker_replicas) + "): workers count from 0");
  }
}

}  // namespace stoker::detail
