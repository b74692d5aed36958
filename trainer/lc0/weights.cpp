#include "stoker/trainer/lc0/weights.h"

#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "stoker/trainer/distributed/collectives.h"
#include "stoker/trainer/lc0/description.h"
#include "stoker/trainer/lc0/plan.h"

namespace stoker::lc0 {

Checkpoint detail::read_any_weights(const std::filesystem::path& path, const Workers& workers,
                                    const stoker::detail::Notice& notice) {
  if (!is_network_file(path)) {
    Checkpoint checkpoint = stoker::detail::read_together(path, workers, notice);
    if (parse_task(checkpoint.task)) return checkpoint;
    throw ConfigError(
        fmt::format("{} is no checkpoint of an Lc0 network, and no .pb.gz.", path.string()));
  }
  std::optional<Checkpoint> checkpoint;
  if (workers.is_chief()) {
    Network network = read_network(path);
    checkpoint = {.step = network.training_steps,
                  .task = describe({.network = network.options, .mask_legal_moves = true}),
                  .weights = std::move(network.weights)};
  }
  return *stoker::detail::broadcast(workers, std::move(checkpoint));
}

void detail::fit_to_renorm(Arrays& weights, bool renorm) {
  if (!renorm) {
    std::erase_if(weights, [](const auto& named) {
      return named.first.find(".renorm_") != std::string::npos;
    });
    return;
  }
  Arrays added;
  for (const auto& [name, array] : weights) {
    const std::string norm = name.substr(0, name.rfind('.'));
    if (name.ends_with(".running_mean")) added[norm + ".renorm_mean"] = array;
    if (!name.ends_with(".running_var")) continue;
    const Array deviation(DType::float32, array.shape(), Buffer::copy_of(array.buffer().span()));
    for (float& value : deviation.as<float>()) value = std::sqrt(value + 1e-5F);
    added[norm + ".renorm_deviation"] = deviation;
  }
  weights.merge(added);
}

std::filesystem::path network_path(const std::filesystem::path& train_dir, const std::string& name,
                                   std::uint64_t step, bool averaged) {
  return train_dir / fmt::format("{}-{}{}.pb.gz", name, averaged ? "swa-" : "", step);
}

Network network_of(const Checkpoint& checkpoint, bool averaged) {
  const std::optional<TaskOptions> task = parse_task(checkpoint.task);
  if (!task) throw ConfigError("the checkpoint is not an Lc0 network's.");
  return {task->network, averaged ? checkpoint.averages : checkpoint.weights, checkpoint.step};
}

}  // namespace stoker::lc0
