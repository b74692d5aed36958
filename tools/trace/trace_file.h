#pragma once

#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "stoker/runtime/trace.h"

namespace stoker {

/// A trace that goes to a file once its window has closed, on a thread of its own. So a long run
/// has its file early, and no failure to write it can reach the run. The file is replaced when a
/// span ends that began in the window.
///
///     TraceFile file("trace.json", {.start = 10s, .duration = 2s});
///     auto batches = std::move(flow).start({.trace = file.trace()});
class TraceFile {
 public:
  /// Throws as `Trace` does.
  TraceFile(const std::filesystem::path& path, const TraceOptions& options);
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile() { finish(); }

  /// Null if it is known already that the file cannot be written. `finish` then says why.
  const std::shared_ptr<Trace>& trace() const noexcept { return trace_; }

  /// Writes what there is so far, and waits for that. Returns why there is none, if so.
  std::optional<std::string> finish() noexcept;

 private:
  std::shared_ptr<Trace> trace_;
  std::promise<void> hurry_;
  std::future<void> written_;
  std::optional<std::string> problem_;
};

}  // namespace stoker
