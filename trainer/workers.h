#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace stoker {

namespace detail {
class Transport;
}  // namespace detail

struct JoinOptions {
  /// A worker that gives no sign of life for this long is lost. One that is only slow is not. A sum
  /// on NCCL has as long to end, once every worker has begun it.
  ///
  /// Each worker gives that sign twice a second, from a thread of its own.
  std::chrono::duration<double> timeout = std::chrono::seconds(30);
  /// Told why, on a thread of Stoker's, as soon as one is, or NCCL fails. The calls that wait throw
  /// anyway, but a driver can block for good after such a failure, so a program does best to exit.
  std::function<void(const std::string&)> on_lost;
};

/// The processes that train one model together, as seen from one of them. Copies share their
/// connection. By default this process is alone.
///
/// All workers make the same calls in the same order, with the same options. Worker 0, the chief,
/// alone reads and writes checkpoints. When a worker's last copy goes, it waits for the others to
/// do the same, and those of their calls that still needed it throw Error.
///
///     const Workers workers = Workers::join();
///     TrainingPlan plan = plan_training({.input = {.data = {"flowers/"}}, .workers = workers});
///
/// For a task of your own, put the workers in the `TrainerOptions`, and their `count()` and
/// `task()` in the `InputOptions`.
///
/// Every update is a synchronous all-reduce. Gradients are summed in buckets while the backward
/// pass goes on: first over a worker's own devices, and then over the workers. NCCL does that
/// between GPUs, if libtorch has it and no two workers share a card. Otherwise MPI does it through
/// the host's memory, and the host waits for each bucket. The commands' line `Devices:` says which.
///
/// Uneven files, fewer files than workers, and skipped records never hang a step, and an evaluation
/// gives the result that one worker would. With `--worker_replicas`, Ctrl-C or SIGTERM stops all
/// the workers at the same step, and they save. That flag also works inside a Slurm step of one
/// task, such as `srun --pty bash`. When a worker dies, the launcher ends the others at once.
class Workers {
 public:
  Workers() = default;
  /// Stoker's own, and no part of the interface.
  explicit Workers(std::shared_ptr<detail::Transport> transport);

  /// Joins the processes that mpirun or srun started with this one. If there are none it loads no
  /// MPI. A process can join once. If it has initialised MPI itself, that must be with
  /// MPI_THREAD_MULTIPLE, and last longer than the workers. Throws ConfigError.
  static Workers join(const JoinOptions& options = {});
  /// Whether mpirun started this process, even as its only one, or Slurm as one of several.
  static bool launched();

  std::size_t count() const noexcept;
  /// This worker's number, from 0.
  std::size_t task() const noexcept;
  bool is_chief() const noexcept { return task() == 0; }
  /// These two count only the workers of this machine.
  std::size_t local_count() const noexcept;
  std::size_t local_task() const noexcept;

  /// Stoker's own. Null if it is alone.
  detail::Transport* transport() const noexcept { return transport_.get(); }

 private:
  std::shared_ptr<detail::Transport> transport_;
};

}  // namespace stoker
