#pragma once

#include <functional>
#include <string>

#include "stoker/cli/command.h"
#include "stoker/pipeline/input.h"
#include "stoker/trainer/workers.h"

namespace stoker::cli {

/// Runs a command on as many workers as its launcher or its flags say.
class WorkerLauncher {
 public:
  void declare(Flags& flags);

  /// Calls `work` in each worker, and gives the chief's report. With --worker_replicas and no
  /// launcher, it starts the workers instead, and waits for them.
  Report run(const Flags& flags, const InputOptions& input,
             const std::function<Report(const Workers&)>& work) const;

 private:
  double timeout_secs_ = JoinOptions{}.timeout.count();
};

/// Returns "2 workers (MPI), each with ", or nothing for one.
std::string workers_words(const Workers& workers, std::string_view exchange);

}  // namespace stoker::cli
