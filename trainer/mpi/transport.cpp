// The workers' connection, on MPI. It is a library of its own, so that one worker needs no MPI.

#include "stoker/trainer/distributed/transport.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <limits>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <mpi.h>

#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(fmt::format("the connection to the other workers has failed: {}", text.data()));
}

bool is_done(MPI_Request& request) {
  int done = 0;
  check(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
  return done != 0;
}

MPI_Request begin(const Collective& work, MPI_Comm workers) {
  if (work.prepare) work.prepare();
  const auto count = static_cast<int>(work.count);
  MPI_Request request = MPI_REQUEST_NULL;
  if (work.kind == Collective::Kind::broadcast) {
    check(MPI_Ibcast(work.data, count, MPI_BYTE, 0, workers, &request));
  } else if (work.kind == Collective::Kind::gather) {
    check(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, work.data, count, MPI_BYTE, workers, &request));
  } else {
    MPI_Datatype type = work.kind == Collective::Kind::sum_floats ? MPI_FLOAT : MPI_DOUBLE;
    check(MPI_Iallreduce(MPI_IN_PLACE, work.data, count, type, MPI_SUM, workers, &request));
  }
  return request;
}

// What the workers tell each other twice a second, whatever else they do. Each learns the least of
// every number. A round that never ends means that one of them is lost.
struct Pulse {
  static constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

  std::int64_t leaves_after = never;  // This many collectives.
  std::int64_t leaver = never;
  std::int64_t all_leave = 0;
  std::int64_t all_idle = 0;
};

// Invariant: one thread makes every MPI call. None of them blocks between setting up and ending,
// since MPI cannot interrupt a call, and would keep a core busy in it.
class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(JoinOptions options) : options_(std::move(options)) {
    std::promise<void> joined;
    std::future<void> outcome = joined.get_future();
    thread_ = std::jthread([this, joined = std::move(joined)]() mutable {
      try {
        set_up();
      } catch (...) {
        joined.set_exception(std::current_exception());
        return;
      }
      joined.set_value();
      serve();
    });
    outcome.get();
  }

  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override {
    {
      const std::scoped_lock lock(mutex_);
      leaving_ = true;
    }
    changed_.notify_one();
  }

  Seat seat() const noexcept override { return caller_runs_; }

  std::shared_future<void> start(Collective collective) override {
    std::promise<void> done;
    std::shared_future<void> future = done.get_future();
    const std::scoped_lock lock(mutex_);
    if (failure_) {
      done.set_exception(failure_);
    } else {
      queue_.push_back({std::move(collective), std::move(done)});
      changed_.notify_one();
    }
    return future;
  }

  std::chrono::duration<double> timeout() const noexcept override { return options_.timeout; }

  void give_up(const std::string& reason) override {
    fail(reason);
    if (options_.on_lost) options_.on_lost(reason);
  }

 private:
  struct Job {
    Collective work;
    std::promise<void> done;
  };

  void set_up() {
    int initialised = 0;
    int finalised = 0;
    int threads = 0;
    MPI_Initialized(&initialised);
    MPI_Finalized(&finalised);
    if (finalised != 0) throw ConfigError("a process can join the other workers only once.");
    owns_mpi_ = initialised == 0;
    check(owns_mpi_ ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threads)
                    : MPI_Query_thread(&threads));
    if (!owns_mpi_ && threads != MPI_THREAD_MULTIPLE) {
      throw ConfigError("MPI is in use already, and not with MPI_THREAD_MULTIPLE.");
    }
    for (MPI_Comm* own : {&work_, &pulses_}) {
      check(MPI_Comm_dup(MPI_COMM_WORLD, own));
      check(MPI_Comm_set_errhandler(*own, MPI_ERRORS_RETURN));
    }
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(work_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
    const auto ask = [](decltype(&MPI_Comm_size) question, MPI_Comm group) {
      int answer = 0;
      check(question(group, &answer));
      return static_cast<std::size_t>(answer);
    };
    caller_runs_ = {ask(MPI_Comm_size, work_), ask(MPI_Comm_rank, work_),
                    ask(MPI_Comm_size, machine), ask(MPI_Comm_rank, machine)};
    MPI_Comm_free(&machine);
  }

  void serve() {
    try {
      while (!keep_pulse()) {
        if (!advance()) rest();
      }
      // MPI cannot cancel a collective, nor end while one is under way.
      if (owns_mpi_ && pulse_->all_idle != 0) MPI_Finalize();
    } catch (const std::exception& error) {
      give_up(error.what());
    }
    if (request_ != MPI_REQUEST_NULL || pulse_request_ != MPI_REQUEST_NULL) {
      // For the same reason their memory is never freed.
      static_cast<void>(std::make_unique<Collective>(std::move(active_)).release());  // NOLINT
      static_cast<void>(pulse_.release());                                            // NOLINT
    }
  }

  // False if there is nothing to do but wait.
  bool advance() {
    if (request_ == MPI_REQUEST_NULL) {
      {
        const std::scoped_lock lock(mutex_);
        if (queue_.empty()) return false;
        active_ = std::move(queue_.front().work);
      }
      request_ = begin(active_, work_);
      began_ = Clock::now();
    }
    // Each test moves the data on by a stage at most.
    for (int attempt = 0; !is_done(request_); ++attempt) {
      if (attempt == 64) return false;
    }
    active_ = {};
    ++completed_;
    const std::scoped_lock lock(mutex_);
    if (failure_) return true;
    queue_.front().done.set_value();
    queue_.pop_front();
    return true;
  }

  // A collective that has waited long, as for a slower worker, is looked at less often.
  void rest() {
    if (request_ != MPI_REQUEST_NULL) {
      std::this_thread::sleep_for(
          std::clamp<Clock::duration>((Clock::now() - began_) / 200, 10us, 1ms));
      return;
    }
    std::unique_lock lock(mutex_);
    const bool pulsing = pulse_request_ != MPI_REQUEST_NULL;
    changed_.wait_until(lock, pulsing ? Clock::now() + 10ms : next_pulse_,
                        [&] { return !queue_.empty() || (leaving_ && !pulsing); });
  }

  // True when all the workers are leaving.
  bool keep_pulse() {
    const Clock::time_point now = Clock::now();
    // Time in which this process stood still, as when the whole job is suspended, does not count.
    const Clock::duration passed = std::min<Clock::duration>(now - std::exchange(looked_, now), 1s);
    if (pulse_request_ == MPI_REQUEST_NULL) {
      send_pulse(now);
      return false;
    }
    if (!is_done(pulse_request_)) {
      silence_ += passed;
      if (silence_ < options_.timeout) return false;
      throw Error(fmt::format(
          "another worker has given no sign of life for {:g} s. It has died, or the network is "
          "down. The same command goes on from the last checkpoint.",
          options_.timeout.count()));
    }
    silence_ = {};
    next_pulse_ = now + std::min(Clock::duration(500ms),
                                 std::chrono::round<Clock::duration>(options_.timeout / 4));
    if (request_ != MPI_REQUEST_NULL && completed_ >= pulse_->leaves_after) {
      fail(fmt::format("worker {} has left the run.", pulse_->leaver));
    }
    return pulse_->all_leave != 0;
  }

  void send_pulse(Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    if (now < next_pulse_ && !leaving_) return;
    *pulse_ = {.all_idle = request_ == MPI_REQUEST_NULL && queue_.empty() ? 1 : 0};
    if (leaving_) {
      pulse_->leaves_after = completed_ + std::ssize(queue_);
      pulse_->leaver = static_cast<std::int64_t>(caller_runs_.task);
      pulse_->all_leave = 1;
    }
    check(MPI_Iallreduce(MPI_IN_PLACE, pulse_.get(), sizeof(Pulse) / sizeof(std::int64_t),
                         MPI_INT64_T, MPI_MIN, pulses_, &pulse_request_));
  }

  void fail(const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::make_exception_ptr(Error(reason));
    for (Job& job : std::exchange(queue_, {})) job.done.set_exception(failure_);
  }

  JoinOptions options_;
  Seat caller_runs_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> queue_;  // The first is the one under way.
  std::exception_ptr failure_;
  bool leaving_ = false;

  // Only the thread that calls MPI touches these members.
  bool owns_mpi_ = false;
  MPI_Comm work_ = MPI_COMM_NULL;
  Collective active_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  Clock::time_point began_;
  std::int64_t completed_ = 0;
  MPI_Comm pulses_ = MPI_COMM_NULL;
  std::unique_ptr<Pulse> pulse_ = std::make_unique<Pulse>();
  MPI_Request pulse_request_ = MPI_REQUEST_NULL;
  Clock::time_point next_pulse_;
  Clock::time_point looked_ = Clock::now();
  Clock::duration silence_{};

  std::jthread thread_;
};

}  // namespace
}  // namespace stoker::detail

stoker::detail::Transport* stoker_open_mpi(const stoker::JoinOptions& options) {
  return new stoker::detail::MpiTransport(options);
}
