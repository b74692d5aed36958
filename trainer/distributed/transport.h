#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "stoker/trainer/distributed/nccl.h"
#include "stoker/trainer/workers.h"

namespace stoker::detail {

/// What all the workers do together, each in its own memory.
struct Collective {
  enum class Kind : std::uint8_t {
    sum_floats,
    sum_doubles,
    broadcast,  ///< The chief's bytes replace the others'.
    gather,     ///< There are `count` bytes for each worker, and each has filled in its own.
  };

  Kind kind = Kind::broadcast;
  void* data = nullptr;
  /// It may be at most INT_MAX.
  std::size_t count = 0;
  /// The owner of `data`. It is kept for as long as another worker might access that memory.
  std::shared_ptr<void> owner;
  /// If set, returns when `data` is ready.
  std::function<void()> prepare;
};

/// Connects the workers. Any thread may call it.
class Transport {
 public:
  struct Seat {
    std::size_t count = 1;
    std::size_t task = 0;
    std::size_t local_count = 1;
    std::size_t local_task = 0;
  };

  virtual ~Transport() = default;

  virtual Seat seat() const noexcept = 0;
  /// Collectives run in the background, in the order given, which must be the same on all workers.
  /// The future throws Error if a worker has left or is lost.
  virtual std::shared_future<void> start(Collective collective) = 0;

  /// Returns `JoinOptions::timeout`.
  virtual std::chrono::duration<double> timeout() const noexcept = 0;
  /// Fails all collectives from now on, and tells `JoinOptions::on_lost`.
  virtual void give_up(const std::string& reason) = 0;
  /// What joins the workers' GPUs, if that is not the NCCL that libtorch has loaded.
  virtual std::optional<Nccl> nccl() const { return std::nullopt; }
};

}  // namespace stoker::detail

/// The one function of libstoker_mpi.so. The caller owns the result.
extern "C" stoker::detail::Transport* stoker_open_mpi(const stoker::JoinOptions& options);
