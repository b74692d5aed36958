#pragma once

#include <array>
#include <csignal>
#include <functional>

namespace stoker::cli {

/// Catches SIGINT, SIGTERM and SIGUSR1 while it lives. Only one can at a time. A Ctrl-C that comes
/// a second or more after another ends the process at once.
class StopSignals {
 public:
  /// `on_signal` is called in the handler, so it must be safe there.
  explicit StopSignals(std::function<void()> on_signal);
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// Returns 128 plus the number of the first signal, as a shell would, or 0 if none has come.
  static int exit_status();

 private:
  static constexpr std::array numbers{SIGINT, SIGTERM, SIGUSR1};

  std::function<void()> on_signal_;
  std::array<struct sigaction, numbers.size()> before_{};
};

}  // namespace stoker::cli
