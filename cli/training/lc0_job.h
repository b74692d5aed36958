#pragma once

#include <filesystem>
#include <string>

#include "stoker/cli/training/job.h"
#include "stoker/trainer/lc0/config.h"

namespace stoker::cli {

/// The flags of `train` that are for an Lc0 network alone.
struct Lc0Flags {
  void declare(Flags& flags);
  /// The file's settings, or the defaults without one, and the flags over them.
  lc0::Config config(const Flags& flags, const TrainingRequest& request) const;

  std::filesystem::path cfg;
  std::filesystem::path output;
  bool allow_less_chunks = false;
};

/// At its end it also writes the network to `output`, unless that is empty.
Job lc0_job(const Flags& flags, const lc0::Config& config, std::filesystem::path output);

/// "64x6 network (convolution policy, wdl value)"
std::string network_words(const lc0::NetworkOptions& network);
/// "policy 2.1034 (31.2% right), value 0.8912 (55.0% right), loss 2.9946"
std::string lc0_scores_words(const Metrics& scores);

}  // namespace stoker::cli
