#include "stoker/tools/summary/event_file.h"

#include <cerrno>
#include <chrono>
#include <span>
#include <string>
#include <system_error>
#include <tuple>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include "stoker/pipeline/formats/tfrecord.h"
#include "stoker/pipeline/formats/wire.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

std::string event_record(double wall_time, std::uint64_t step, events::Field field,
                         std::string_view content) {
  std::string event;
  append_fixed_field(event, events::Event::wall_time, wall_time);
  append_varint_field(event, events::Event::step, step);
  append_bytes_field(event, field, content);
  return as_tfrecord(event);
}

}  // namespace

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// TensorBoard reads a folder's files in the order of their names.
EventFile::EventFile(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  do {
    path_ = folder / fmt::format("events.out.tfevents.{:.6f}{}{}", seconds_since_1970(),
                                 events::own_mark, getpid());
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail(error ? error.value() : errno);
  flock(descriptor_, LOCK_EX);
}

EventFile::~EventFile() {
  close(descriptor_);
}

void EventFile::add(double wall_time, std::uint64_t step, events::Field field,
                    std::string_view content) {
  std::string bytes;
  if (size_ == 0) bytes = event_record(wall_time, 0, events::Event::file_version, "brain.Event:2");
  bytes += event_record(wall_time, step, field, content);
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written = pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                                   static_cast<off_t>(size_ + done));
    if (written >= 0) {
      done += static_cast<std::size_t>(written);
    } else if (const int error = errno; error != EINTR) {
      // Half a record would hide all that follow, once there is room for them.
      std::ignore = ftruncate(descriptor_, static_cast<off_t>(size_));
      fail(error);
    }
  }
  size_ += bytes.size();
}

void EventFile::fail(int error) const {
  throw Error(
      fmt::format("cannot write {}: {}", path_.string(), std::generic_category().message(error)));
}

}  // namespace stoker::detail
