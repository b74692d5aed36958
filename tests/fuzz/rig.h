#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <zlib.h>

#include "stoker/pipeline/formats/wire.h"
#include "stoker/runtime/options.h"
#include "stoker/runtime/stream.h"
#include "tests/support/files.h"

// What several targets run their parsers on.

namespace stoker::fuzz {

/// Makes a finding of a wrong result.
inline void expect(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(std::string("it is not so that ") + promise);
}

/// The path of a file with these bytes, in a folder that goes with the process.
inline std::string scratch_file(const std::string& name, std::string_view bytes) {
  static const testing::TempDir folder;
  std::string path = folder / name;
  testing::write_file(path, bytes);
  return path;
}

/// A field of a protobuf message.
inline std::string field(std::uint64_t number, std::string_view bytes) {
  std::string message;
  detail::append_bytes_field(message, number, bytes);
  return message;
}

inline std::string field(std::uint64_t number, std::uint64_t value) {
  std::string message;
  detail::append_varint_field(message, number, value);
  return message;
}

/// A tf.SequenceExample with each kind of list, in its context and in its steps.
inline std::string sequence_example() {
  const std::string ints = field(3, field(1, "\x01\x02"));
  const std::string floats = field(2, field(1, "abcdefgh"));
  const std::string text = field(1, field(1, "text"));
  const auto entry = [](std::string_view name, const std::string& value) {
    return field(1, field(1, name) + field(2, value));
  };
  const auto steps = [](const std::string& step) { return field(1, step) + field(1, step); };
  return field(1, entry("a", ints) + entry("b", floats) + entry("c", text)) +
         field(2, entry("d", steps(ints)) + entry("e", steps(floats)) + entry("f", steps(text)));
}

/// What zlib makes of a stream, up to a megabyte.
struct Inflated {
  Inflated(std::string_view stream, int window_bits) {
    static std::string out(std::size_t{1} << 20U, '\0');
    std::string in(stream);
    z_stream state{.next_in = reinterpret_cast<Bytef*>(in.data()),
                   .avail_in = static_cast<uInt>(in.size()),
                   .next_out = reinterpret_cast<Bytef*>(out.data()),
                   .avail_out = static_cast<uInt>(out.size())};
    inflateInit2(&state, window_bits);
    sound = inflate(&state, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&state);
    bytes.assign(out, 0, state.total_out);
    used = state.total_in;
  }

  std::string bytes;
  std::size_t used = 0;
  bool sound = false;
};

/// Runs a pipeline's tasks on the caller's thread, so that an input always takes the same path. It
/// must outlive the pipeline.
class OneThread {
 public:
  RunOptions options(std::string state = "") {
    const auto enqueue = [this](std::function<void()> task) {
      const std::scoped_lock lock(mutex_);
      tasks_.push_back(std::move(task));
    };
    return {.state = std::move(state),
            .executor = Executor{.threads = 1, .enqueue = enqueue},
            .memory_budget = std::size_t{16} << 20U};
  }

  /// Asks the consumers in turn until they have had `most` elements or the end. Returns how many.
  template <class T>
  std::size_t take(std::span<Stream<T>> consumers, std::size_t most) {
    std::size_t taken = 0;
    for (std::size_t turn = 0, ended = 0; taken < most && ended < consumers.size(); ++turn) {
      while (const std::function<void()> task = next_task()) task();
      const Next<T> next = ask(consumers[turn % consumers.size()]);
      taken += next.value ? 1 : 0;
      ended = next.ended ? ended + 1 : 0;
    }
    return taken;
  }

 private:
  template <class T>
  static Next<T> ask(Stream<T>& consumer) {
    try {
      return consumer.next_for({});
    } catch (const Error& error) {
      expect(!std::string_view(error.what()).starts_with("the pipeline cannot make progress"),
             "a pipeline always makes progress");
      throw;
    }
  }

  std::function<void()> next_task() {
    const std::scoped_lock lock(mutex_);
    if (tasks_.empty()) return nullptr;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  std::mutex mutex_;  // A pipeline's side threads enqueue too.
  std::deque<std::function<void()>> tasks_;
};

}  // namespace stoker::fuzz
