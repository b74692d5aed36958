#include "stoker/tools/trace/trace_file.h"

#include <utility>

#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/runtime/error.h"
#include "stoker/tools/trace/trace_json.h"

namespace stoker {
namespace {

using namespace std::chrono_literals;

// A span is added when it ends. Most of those that outlast the window have ended by then.
bool has_settled(const Trace& trace) {
  const auto closes = trace.closes();
  return closes && Trace::Clock::now() > *closes + 1s;
}

void keep_written(const std::shared_ptr<Trace>& trace, const std::filesystem::path& path,
                  std::unique_ptr<detail::AtomicFile> file, const std::future<void>& hurry) {
  std::size_t written = 0;
  for (bool last = false; !last;) {
    last = hurry.wait_for(500ms) == std::future_status::ready;
    if (trace->size() == written || !(last || has_settled(*trace))) continue;
    written = trace->size();
    if (!file) file = std::make_unique<detail::AtomicFile>(path);
    write_trace(*trace, [&](std::string_view piece) { file->write(piece); });
    std::exchange(file, nullptr)->commit();
  }
  if (written == 0)
    throw Error("nothing happened in its window, which may start after the run's end");
}

}  // namespace

TraceFile::TraceFile(const std::filesystem::path& path, const TraceOptions& options) {
  const auto trace = std::make_shared<Trace>(options);
  try {
    std::error_code shows_below;
    if (path.has_parent_path())
      std::filesystem::create_directories(path.parent_path(), shows_below);
    written_ = std::async(std::launch::async, keep_written, trace, path,
                          std::make_unique<detail::AtomicFile>(path), hurry_.get_future());
    trace_ = trace;
  } catch (const std::exception& error) {
    problem_ = error.what();
  }
}

std::optional<std::string> TraceFile::finish() noexcept {
  try {
    if (written_.valid()) {
      hurry_.set_value();
      written_.get();
    }
  } catch (const std::exception& error) {
    problem_ = error.what();
  }
  return problem_;
}

}  // namespace stoker
