#include "stoker/cli/training/worker_launcher.h"

#include <chrono>
#include <cstdlib>
#include <memory>
#include <thread>

#include <fmt/format.h>
#include <sched.h>

#include "stoker/cli/training/launcher.h"

namespace stoker::cli {
namespace {

// mpirun binds each worker to one core or one socket, unless it is told otherwise.
void notice_idle_cores(const Workers& workers) {
  cpu_set_t mask{};
  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr ||
      sched_getaffinity(0, sizeof(mask), &mask) != 0)
    return;
  const std::size_t own = CPU_COUNT(&mask);
  const std::size_t all = std::thread::hardware_concurrency();
  if (!workers.is_chief() || own > 2 || 2 * own * workers.local_count() > all) return;
  notice(
      fmt::format("Note: each worker is bound to {} of this machine's {} cores. mpirun --bind-to "
                  "none frees them.",
                  own, all));
}

void check_flags(const Flags& flags, const InputOptions& input, const Workers& workers) {
  if (flags.given("worker_replicas") && input.worker_replicas != workers.count()) {
    throw ConfigError(
        fmt::format("--worker_replicas is {}, but the launcher started {}. Leave it out.",
                    input.worker_replicas, workers.count()));
  }
  if (flags.given("task") && input.task != workers.task()) {
    throw ConfigError(fmt::format("--task is {}, but this is worker {} of {}. Leave it out.",
                                  input.task, workers.task(), workers.count()));
  }
}

}  // namespace

void WorkerLauncher::declare(Flags& flags) {
  flags.group("Workers (start them with mpirun, srun or --worker_replicas)");
  flags.add(
      "worker_timeout_secs", timeout_secs_,
      "The run ends when a worker gives no sign of life for this long. A slow one does give them.");
  flags.hide("task");
}

Report WorkerLauncher::run(const Flags& flags, const InputOptions& input,
                           const std::function<Report(const Workers&)>& work) const {
  if (input.worker_replicas > 1 && !Workers::launched()) {
    if (!flags.given("task"))
      return {.exit_status = launch_workers(input.worker_replicas), .silent = true};
    throw ConfigError(fmt::format(
        "workers find each other through a launcher, and not by --task and --master. Leave out "
        "--task to start all {0} here, or run `mpirun -n {0} --host … stoker …` or srun.",
        input.worker_replicas));
  }
  const auto end_at_once = [](const std::string& reason) {
    notice("stoker: " + reason);
    std::_Exit(1);
  };
  auto workers = std::make_unique<Workers>(Workers::join(
      {.timeout = std::chrono::duration<double>(timeout_secs_), .on_lost = end_at_once}));
  try {
    check_flags(flags, input, *workers);
    notice_idle_cores(*workers);
    const Report report = work(*workers);
    return workers->is_chief() ? report : Report{.silent = true};
  } catch (...) {
    // Leaving in good order would wait for the others, who may be waiting for input.
    const Workers* still_joined = workers.release();
    if (still_joined->is_chief()) throw;
    // If the chief has the same error, the launcher ends this worker before it can repeat it.
    std::this_thread::sleep_for(std::chrono::seconds(2));
    notice(fmt::format("Worker {} has failed.", still_joined->task()));
    throw;
  }
}

std::string workers_words(const Workers& workers, std::string_view exchange) {
  if (workers.count() == 1) return "";
  return fmt::format("{} workers ({}), each with ", workers.count(), exchange);
}

}  // namespace stoker::cli
