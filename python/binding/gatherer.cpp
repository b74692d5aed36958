#include "stoker/python/binding/gatherer.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include "stoker/python/binding/decoder.h"
#include "stoker/python/binding/value.h"
#include "stoker/runtime/live_queue.h"
#include "stoker/runtime/machine.h"

namespace stoker::python {
namespace {

using Bytes = nb::ndarray<std::uint8_t, nb::ndim<2>, nb::c_contig>;
using Seeds = nb::ndarray<const std::uint64_t, nb::ndim<1>, nb::c_contig>;

struct Row {
  Decoder* decoder = nullptr;
  ImageSource source;
  std::uint64_t seed = 0;
  std::span<std::byte> destination;
  bool is_declined = false;
};

// Makes batches of the images that a Python sampler chooses, in a pipeline. Each element is a run
// of one batch's rows, so that all the cores work on the batch that is due first.
//
// Invariant: a row belongs to the pipeline from `submit` until its run comes out of the stream, or
// the stream has stopped. One thread at a time calls the methods.
class Gatherer {
 public:
  // An image of another size is declined.
  Gatherer(nb::list decoders, int height, int width)
      : decoders_(std::move(decoders)), stream_(start(runs_, {height, width})) {}
  Gatherer(const Gatherer&) = delete;
  Gatherer& operator=(const Gatherer&) = delete;
  ~Gatherer() { close(); }

  nb::object allocate(std::int64_t rows, std::int64_t row_bytes) {
    const auto size = static_cast<std::size_t>(rows * row_bytes);
    return to_numpy(Array(DType::uint8, {rows, row_bytes}, pool_.acquire(size)));
  }

  // Row i is `sources[i]` of the decoder number `parts[i]`. Returns the batch's number.
  std::uint64_t submit(const std::vector<std::size_t>& parts, const nb::list& sources,
                       const Seeds& seeds, nb::handle destination) {
    const auto bytes = nb::cast<Bytes>(destination, false);
    if (sources.size() != parts.size() || seeds.size() != parts.size() ||
        bytes.shape(0) != parts.size())
      throw Error("a batch needs one source, one seed and one destination for each row");
    std::vector<Row> rows;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const std::span room(bytes.data() + i * bytes.shape(1), bytes.shape(1));
      rows.push_back({nb::cast<Decoder*>(decoders_[parts[i]]), image_source(sources[i]), seeds(i),
                      std::as_writable_bytes(room)});
    }
    batches_.push_back({std::move(rows), nb::borrow(destination)});
    push_runs(batches_.back());
    return taken_ + batches_.size() - 1;
  }

  // Waits until that batch is made, or for `seconds`. Signals interrupt it, and lose nothing.
  bool wait(std::uint64_t number, double seconds) {
    if (number < taken_ || number - taken_ >= batches_.size())
      throw Error("no such batch is being made");
    const auto deadline = detail::deadline_after(std::chrono::duration<double>(seconds));
    for (std::size_t i = 0; i <= number - taken_; ++i) {
      while (!wait_briefly(batches_[i])) {
        check_signals();
        if (std::chrono::steady_clock::now() >= deadline) return false;
      }
    }
    return true;
  }

  // Lets go of that batch and of those before it. Returns whether none of its rows was declined.
  bool take(std::uint64_t number) {
    wait(number, std::numeric_limits<double>::infinity());
    const bool is_whole = std::ranges::none_of(batches_[number - taken_].rows, &Row::is_declined);
    for (; taken_ <= number; ++taken_) batches_.pop_front();
    return is_whole;
  }

  void close() {
    if (std::optional<Stream<Run>> last = std::exchange(stream_, std::nullopt)) {
      const Unlocked unlocked;
      last.reset();
    }
    batches_.clear();
    release_dropped();
  }

 private:
  struct Run {
    Row* first = nullptr;
    std::size_t count = 0;
  };
  struct Pending {
    std::vector<Row> rows;
    nb::object destination;
    std::size_t runs = 0;
  };

  // The host decides how far to work ahead, so no queue may hold it up.
  static constexpr std::size_t unlimited = std::size_t{1} << 30U;

  static Stream<Run> start(LiveQueue<Run>& runs, image::Size size) {
    const auto fill = [size](Run run) {
      for (Row& row : std::span(run.first, run.count)) {
        row.is_declined = !row.decoder->decode(row.source, row.seed, [&](image::Size found) {
          return found == size ? row.destination : std::span<std::byte>();
        });
      }
      return run;
    };
    const Unlocked unlocked;
    const MapOptions options{2 * usable_cores() + 4, Execution::adaptive, "decode"};
    return runs.flow().map(fill, options).prefetch(unlimited).start();
  }

  // A run is one file, or enough small images to be worth a task.
  void push_runs(Pending& batch) {
    constexpr std::size_t enough_bytes = std::size_t{256} << 10U;
    const Unlocked unlocked;
    Run run;
    std::size_t bytes = 0;
    for (Row& row : batch.rows) {
      if (run.count++ == 0) run.first = &row;
      const std::size_t stored = row.decoder->stored_bytes();
      bytes += stored == 0 ? enough_bytes : stored + row.destination.size();
      if (bytes < enough_bytes && &row != &batch.rows.back()) continue;
      runs_.push(std::exchange(run, {}));
      ++batch.runs;
      bytes = 0;
    }
  }

  bool wait_briefly(Pending& batch) {
    const Unlocked unlocked;
    constexpr auto between_signals = std::chrono::milliseconds(50);
    const auto until = std::chrono::steady_clock::now() + between_signals;
    while (batch.runs > 0 && std::chrono::steady_clock::now() < until) {
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it has no batch once it is closed.
      if (stream_->next_for_about(between_signals).value) --batch.runs;
    }
    return batch.runs == 0;
  }

  nb::list decoders_;
  BufferPool pool_{{.max_idle_bytes = detail::default_memory_budget()}};
  std::deque<Pending> batches_;
  std::uint64_t taken_ = 0;
  LiveQueue<Run> runs_{{.capacity = unlimited}};
  std::optional<Stream<Run>> stream_;
};

}  // namespace

void bind_gatherer(nb::module_& module) {
  nb::class_<Gatherer>(module, "Gatherer")
      .def(nb::init<nb::list, int, int>())
      .def("allocate", &Gatherer::allocate)
      .def("submit", &Gatherer::submit)
      .def("wait", &Gatherer::wait)
      .def("take", &Gatherer::take)
      .def("close", &Gatherer::close);
  module.def("usable_cores", usable_cores);
}

}  // namespace stoker::python
