#pragma once

#include <functional>
#include <optional>
#include <string>

#include "stoker/trainer/placement.h"

namespace stoker::detail {

/// What placement needs to know of a machine, so that tests can make machines up.
struct GpuSurvey {
  bool driver_loaded = false;
  bool libtorch_has_cuda = false;
  /// The GPUs that libtorch sees.
  int count = 0;
  /// Why a GPU cannot run a kernel. Asking claims some of its memory for the life of the process.
  std::function<std::optional<std::string>(int gpu)> fault;
};

GpuSurvey survey_gpus();

/// Of the libraries that libtorch has loaded. Empty for one that it has not.
struct CudaVersions {
  std::string cuda;
  std::string cudnn;
  std::string nccl;
};

CudaVersions cuda_versions();

Placement place_clones(const PlacementOptions& options, const GpuSurvey& survey);

}  // namespace stoker::detail
