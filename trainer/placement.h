#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace stoker {

struct PlacementOptions {
  /// 0 means one for each of `devices`, or else one.
  std::size_t num_clones = 0;
  bool clone_on_cpu = false;
  /// Each clone's GPU, by CUDA's numbering: {0, 0} puts two on one card. By default each clone
  /// gets a GPU of its own.
  std::vector<int> devices;
  /// The threads that libtorch gives each clone on the CPU. 0 takes the number in the checkpoint
  /// that a run resumes from, if that had as many clones, and otherwise shares out the cores.
  ///
  /// The pipeline leaves a clone's cores alone while the clone works. So when the clones have all
  /// the cores, the time for preparing batches shows as a wait for input.
  std::size_t threads_per_clone = 0;
  /// See `Workers`. The workers of one machine take its GPUs in turn, unless `devices` lists them
  /// or each sees only as many as it needs.
  std::size_t local_count = 1;
  std::size_t local_task = 0;
};

/// Where the clones run.
struct Placement {
  std::size_t num_clones = 1;
  /// Each clone's GPU. Empty when they run on the CPU.
  std::vector<int> gpus;
  /// As in the options, until a trainer has chosen.
  std::size_t threads_per_clone = 0;
  /// Tells the user why the clones run on the CPU although nobody asked for it, and the remedy.
  std::string notice;
};

/// Chooses devices, running a kernel on each GPU that it considers. Where none can run one, the
/// clones go to the CPU with a notice. Throws ConfigError if the options contradict each other, or
/// if there are working GPUs but not the ones asked for. Any thread may call it.
Placement place_clones(const PlacementOptions& options = {});

/// "2 clones on GPUs 0, 1", or "2 clones on the CPU, 4 threads each".
std::string to_string(const Placement& placement);

}  // namespace stoker
