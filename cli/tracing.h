#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

#include "stoker/cli/command.h"
#include "stoker/pipeline/input.h"
#include "stoker/tools/trace/trace_file.h"

namespace stoker::cli {

/// --trace and its window.
class Tracing {
 public:
  void declare(Flags& flags);
  /// Has the input's run traced, if that was asked for. Worker 2 writes trace.2.json, for
  /// trace.json. Throws ConfigError if that file is one to keep.
  void start(const Flags& flags, Input& input, std::size_t worker = 0);
  void start(RunOptions& run, std::size_t worker = 0);
  /// Says where the trace is, or why there is none.
  void finish(Report& report);

 private:
  void notice_problem();

  std::filesystem::path path_;
  double start_secs_ = TraceOptions{}.start.count();
  double secs_ = TraceOptions{}.duration.count();
  std::optional<TraceFile> file_;
};

}  // namespace stoker::cli
