#include "stoker/cli/tracing.h"

#include <fmt/format.h>

#include "stoker/cli/outputs.h"
#include "stoker/runtime/error.h"

namespace stoker::cli {

void Tracing::declare(Flags& flags) {
  flags.group("Timeline");
  flags
      .add("trace", path_,
           "Writes what each thread and device did, as JSON that Perfetto opens. The file appears "
           "soon after the window ends, while the run goes on. Worker 2 writes trace.2.json for "
           "trace.json. A failure to write it is only a notice.")
      .names_path("FILE");
  flags.add("trace_start_secs", start_secs_, "When that window opens, from the pipeline's start.");
  flags.add("trace_secs", secs_, "How long it lasts. It ends early at two million events.");
}

void Tracing::start(const Flags& flags, Input& input, std::size_t worker) {
  std::filesystem::path own = path_;
  if (worker != 0 && !own.empty())
    own.replace_extension(fmt::format(".{}{}", worker, path_.extension().string()));
  output_guard(flags, input).check("trace", own);
  start(input.run, worker);
}

void Tracing::start(RunOptions& run, std::size_t worker) {
  if (start_secs_ < 0) throw ConfigError("--trace_start_secs cannot be negative");
  if (secs_ <= 0) throw ConfigError("--trace_secs must be above 0");
  if (path_.empty()) return;
  if (worker != 0)
    path_.replace_extension(fmt::format(".{}{}", worker, path_.extension().string()));
  using Seconds = std::chrono::duration<double>;
  run.trace = file_.emplace(path_, TraceOptions{Seconds(start_secs_), Seconds(secs_)}).trace();
  if (!run.trace) notice_problem();
}

void Tracing::finish(Report& report) {
  if (path_.empty()) return;
  notice_problem();
  report.json["trace"] = file_ ? Json(path_.string()) : Json();
  if (file_)
    report.text += fmt::format("\nThe timeline is {}. Open it in Perfetto.\n", path_.string());
}

void Tracing::notice_problem() {
  const std::optional<std::string> problem = file_ ? file_->finish() : std::nullopt;
  if (!problem) return;
  notice(fmt::format("Note: there is no timeline: {}.", *problem));
  file_.reset();
}

}  // namespace stoker::cli
