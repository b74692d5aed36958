// NCCL's functions are looked up in the copy that libtorch has loaded, so that this builds with no
// CUDA toolkit.

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include <c10/core/StreamGuard.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include "stoker/runtime/error.h"
#include "stoker/trainer/devices/gpu_streams.h"
#include "stoker/trainer/distributed/collectives.h"
#include "stoker/trainer/distributed/nccl.h"
#include "stoker/trainer/distributed/reducer.h"
#include "stoker/trainer/distributed/transport.h"

namespace stoker::detail {
namespace {

std::optional<Nccl> libtorchs_nccl() {
  const auto find = []<class Function>(Function*& function, const char* file, const char* name) {
    void* library = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
    function = library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
    return function != nullptr;
  };
  constexpr const char* file = "libnccl.so.2";
  Nccl nccl;
  const bool whole =
      find(nccl.make_id, file, "ncclGetUniqueId") && find(nccl.join, file, "ncclCommInitRank") &&
      find(nccl.all_reduce, file, "ncclAllReduce") &&
      find(nccl.late_error, file, "ncclCommGetAsyncError") &&
      find(nccl.abort, file, "ncclCommAbort") && find(nccl.explain, file, "ncclGetErrorString") &&
      find(nccl.current_stream, "libtorch_cuda.so", "aoti_torch_get_current_cuda_stream");
  return whole ? std::optional(nccl) : std::nullopt;
}

// A sum whose link has failed stays on its stream for ever, and any call to CUDA may then block. So
// a thread of its own watches the sums, and aborts them, which lets the streams run on.
//
// Invariant: `failure_` is set before the sums are aborted, so whoever has waited for the device
// and then calls `check` never takes an aborted sum for a sound one.
class NcclReducer final : public Reducer {
 public:
  NcclReducer(const Nccl& nccl, Workers workers, c10::Stream stream)
      : nccl_(nccl), workers_(std::move(workers)), stream_(stream) {}
  NcclReducer(const NcclReducer&) = delete;
  NcclReducer& operator=(const NcclReducer&) = delete;

  // The others need this worker's part in the steps that it has finished. Unlike ncclCommDestroy,
  // the abort then waits for no worker that has gone.
  ~NcclReducer() override {
    {
      const std::scoped_lock lock(mutex_);
      leaving_ = true;
    }
    changed_.notify_one();
    if (watchdog_.joinable()) watchdog_.join();
    abort();
  }

  bool join(const Nccl::Id& id) {
    const c10::StreamGuard guard(stream_);
    const bool joined = nccl_.join(&communicator_, static_cast<int>(workers_.count()), id,
                                   static_cast<int>(workers_.task())) == 0;
    if (!joined) communicator_ = nullptr;
    if (!joined || nccl_.current_stream(stream_.device_index(), &raw_stream_) != 0) return false;
    watchdog_ = std::thread([this] { watch(); });
    return true;
  }

  std::string_view name() const override { return "NCCL"; }

  void start(const at::Tensor& part, std::function<void()> then) override {
    {
      const c10::DeviceGuard guard(stream_.device());
      const std::scoped_lock lock(calling_);
      check();
      const int result =
          nccl_.all_reduce(part.data_ptr(), part.data_ptr(), static_cast<std::size_t>(part.numel()),
                           Nccl::float32, Nccl::sum, communicator_, raw_stream_);
      if (result != 0) throw Error(message(nccl_.explain(result)));
    }
    then();
  }

  void finish(const std::stop_token& /*stop*/) override { last_.emplace(event_on(stream_)); }

  void note_all_finished() override {
    const std::scoped_lock lock(mutex_);
    if (last_) due_.push_back(*std::exchange(last_, std::nullopt));
  }

  void check() const override {
    const std::scoped_lock lock(mutex_);
    if (!failure_.empty()) throw Error(failure_);
  }

 private:
  static constexpr std::chrono::milliseconds tick{50};

  static std::string message(std::string_view cause) {
    return fmt::format(
        "NCCL failed: {}. NCCL_DEBUG=WARN says more. The same command goes on from the last "
        "checkpoint.",
        cause);
  }

  void watch() {
    std::string cause;
    try {
      const c10::DeviceGuard guard(stream_.device());
      cause = await_trouble();
    } catch (const c10::Error& error) {
      cause = error.msg();
    }
    if (cause.empty()) return;
    {
      const std::scoped_lock lock(mutex_);
      failure_ = message(cause);
    }
    workers_.transport()->give_up(message(cause));
    abort();
  }

  // Returns nothing when the worker leaves in good order. Time is counted in ticks, so that a job
  // which was suspended is not taken for one that hangs.
  std::string await_trouble() {
    const auto timeout = workers_.transport()->timeout();
    std::chrono::milliseconds waited{0};
    std::unique_lock lock(mutex_);
    while (!leaving_ || !due_.empty()) {
      changed_.wait_for(lock, tick);
      waited = due_.empty() ? std::chrono::milliseconds(0) : waited + tick;
      for (; !due_.empty() && due_.front().query(); due_.pop_front()) waited = {};
      int error = 0;
      if (const int result = nccl_.late_error(communicator_, &error); result != 0) error = result;
      if (error != 0) return nccl_.explain(error);
      if (waited >= timeout) {
        return fmt::format("a sum that every worker has begun has not ended in {:g} s",
                           timeout.count());
      }
    }
    return "";
  }

  void abort() {
    const std::scoped_lock lock(calling_);
    if (communicator_ != nullptr) nccl_.abort(std::exchange(communicator_, nullptr));
  }

  Nccl nccl_;
  Workers workers_;
  c10::Stream stream_;
  void* raw_stream_ = nullptr;
  std::mutex calling_;  // Keeps a sum from starting on a communicator that is being aborted.
  void* communicator_ = nullptr;
  std::optional<c10::Event> last_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<c10::Event> due_;  // The ends of the steps that every worker has finished.
  std::string failure_;
  bool leaving_ = false;
  std::thread watchdog_;
};

bool all_can(const Workers& workers, bool this_one) {
  return sum(workers, {this_one ? 0.0 : 1.0})[0] == 0;
}

}  // namespace

std::unique_ptr<Reducer> make_nccl_reducer(const Workers& workers, const Device& device) {
  std::optional<Nccl> nccl = workers.transport()->nccl();
  if (!nccl && device.place().is_cuda()) nccl = libtorchs_nccl();
  const std::optional<c10::Stream> stream = device.exchange_stream();
  Nccl::Id id{};
  if (!all_can(workers, nccl && stream && (!workers.is_chief() || nccl->make_id(&id) == 0)))
    return nullptr;
  broadcast(workers, std::string(id.begin(), id.end())).copy(id.data(), id.size());
  auto reducer = std::make_unique<NcclReducer>(*nccl, workers, *stream);
  if (!all_can(workers, reducer->join(id))) return nullptr;
  return reducer;
}

}  // namespace stoker::detail
