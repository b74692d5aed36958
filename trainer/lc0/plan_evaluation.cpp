#include <utility>

#include "stoker/trainer/lc0/plan.h"
#include "stoker/trainer/lc0/sets.h"
#include "stoker/trainer/lc0/weights.h"
#include "stoker/trainer/plan/run_split.h"

namespace stoker::lc0 {

EvaluationPlan plan_evaluation(EvaluationRequest request,
                               const std::optional<TaskOptions>& losses) {
  stoker::detail::check_evaluation(request);
  detail::ChunkSet set = detail::find_set(request.input);
  Checkpoint checkpoint =
      detail::read_any_weights(request.checkpoint_path, request.workers, request.on_notice);
  stoker::detail::choose_weights(request, /*prefers_averages=*/false, checkpoint);
  if (stoker::detail::take_split(checkpoint, *set.data, request))
    set = detail::find_set(request.input);

  const TaskOptions stored = *parse_task(checkpoint.task);
  TaskOptions task = losses.value_or(stored);
  task.network = stored.network;
  task.renorm = stored.renorm;
  set.options.lc0.input_format = task.network.input_format;
  Placement placement = stoker::detail::place(request.placement, request.workers, set.options);
  return {make_input(set.options, set.data), std::move(checkpoint), std::move(task),
          std::move(placement)};
}

}  // namespace stoker::lc0
