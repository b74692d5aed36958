#include "stoker/pipeline/image/cache/data_stamp.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <string>
#include <thread>

#include <sys/stat.h>

#include "stoker/pipeline/io/file_system.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/runtime/random.h"
#include "stoker/runtime/state/state.h"

namespace stoker::detail {
namespace {

using std::chrono::nanoseconds;

nanoseconds since_1970(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

// A file's times advance in ticks, so a second change within the tick of the first would not show.
// Once the tick is over, any change to what the pipeline then reads gives another stamp.
void outwait_tick(nanoseconds last_change) {
  using namespace std::chrono_literals;
  const nanoseconds tick = last_change % 1s == 0s ? 2s : 20ms;
  const nanoseconds age = std::chrono::system_clock::now().time_since_epoch() - last_change;
  if (age < tick) std::this_thread::sleep_for(std::min(tick - age, tick));
}

}  // namespace

std::uint64_t data_stamp(const Catalog& data) {
  const std::string here = std::filesystem::current_path();
  std::uint64_t stamp = stable_hash(data.info().format);
  nanoseconds last_change{};
  for (const DataFile& file : data.files()) {
    if (file.remote) {
      stamp = stable_hash(file.remote->facts().version,
                          stable_hash(full_name(file, here), stamp + file.size));
      continue;
    }
    struct stat status{};
    stat(file.path.c_str(), &status);  // The pipeline reports a file that is gone, in order.
    // The time of modification can be set back, as `cp -p` and `tar` do. That of change cannot.
    const nanoseconds changed = since_1970(status.st_ctim);
    stamp = Random{stable_hash(absolute_path(file.path, here), stamp), file.size, status.st_ino,
                   static_cast<std::uint64_t>(since_1970(status.st_mtim).count()),
                   static_cast<std::uint64_t>(changed.count())}
                .next();
    last_change = std::max(last_change, changed);
  }
  outwait_tick(last_change);
  // A cache holds the labels that are within records, and takes the others from the catalog.
  const DataInfo& info = data.info();
  if (!info.image_field.empty() || !info.label_field.empty())
    stamp = stable_hash(info.image_field, stable_hash(info.label_field, stamp));
  if (!info.encoding->has_label_beside() && data.labels_stamp() != 0)
    return Random{stamp, data.labels_stamp()}.next();
  return stamp;
}

bool has_stamp(const Catalog& data) {
  return std::ranges::none_of(data.files(), [](const DataFile& file) {
    return file.remote && file.remote->facts().version.empty();
  });
}

}  // namespace stoker::detail
