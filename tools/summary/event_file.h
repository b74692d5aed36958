#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "stoker/tools/summary/event_fields.h"

namespace stoker::detail {

double seconds_since_1970();

/// A log for TensorBoard: TFRecords of TensorFlow's Event message. Each goes to the system as it is
/// added, so a killed run keeps its curves. A failure throws Error, and leaves the file as it was.
class EventFile {
 public:
  /// Begins a new file in `folder`, which it makes if need be. The file is locked while this lives,
  /// which tells `stoker runs` that its run is in progress.
  explicit EventFile(const std::filesystem::path& folder);
  EventFile(const EventFile&) = delete;
  EventFile& operator=(const EventFile&) = delete;
  ~EventFile();

  void add(double wall_time, std::uint64_t step, events::Field field, std::string_view content);

 private:
  [[noreturn]] void fail(int error) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

}  // namespace stoker::detail
