#pragma once

#include <chrono>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "stoker/trainer/checkpoint.h"
#include "stoker/trainer/workers.h"

// What workers exchange. For a worker that is alone, each gives back what it was given.

namespace stoker::detail {

/// How often a wait looks whether it has been asked to stop.
inline constexpr std::chrono::milliseconds stop_check_interval{50};

/// Throws what the collective threw, or Cancelled once `stop` is requested.
void await(const std::shared_future<void>& done, const std::stop_token& stop = {});

/// Sums that are on their way. Any thread may ask for them.
class PendingSums {
 public:
  PendingSums(const Workers& workers, std::vector<double> own);
  const std::vector<double>& get(const std::stop_token& stop = {}) const;

 private:
  std::shared_ptr<std::vector<double>> values_;
  std::shared_future<void> done_;
};

inline std::vector<double> sum(const Workers& workers, std::vector<double> own) {
  return PendingSums(workers, std::move(own)).get();
}

/// Every worker's text, in order.
std::vector<std::string> gather(const Workers& workers, const std::string& own);

/// This worker's own error if it has one, or else an Error that tells of another's, or else null.
std::exception_ptr share_failure(const Workers& workers, const std::exception_ptr& own);

/// These give the chief's to all.
std::string broadcast(const Workers& workers, std::string text);
Arrays broadcast(const Workers& workers, Arrays arrays);
std::optional<Checkpoint> broadcast(const Workers& workers, std::optional<Checkpoint> checkpoint);

}  // namespace stoker::detail
