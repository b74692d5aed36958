#include "stoker/trainer/placement.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/runtime/error.h"
#include "stoker/trainer/devices/gpu_survey.h"

namespace stoker {
namespace {

using detail::GpuSurvey;

std::size_t count_clones(const PlacementOptions& options) {
  const std::size_t listed = options.devices.size();
  if (listed == 0) return std::max<std::size_t>(options.num_clones, 1);
  if (options.clone_on_cpu) throw ConfigError("give --devices or --clone_on_cpu, not both.");
  if (std::ranges::min(options.devices) < 0) throw ConfigError("--devices counts GPUs from 0.");
  if (options.num_clones != 0 && options.num_clones != listed) {
    throw ConfigError(
        fmt::format("--num_clones is {}, but --devices lists {}. List a GPU for each clone.",
                    options.num_clones, listed));
  }
  return listed;
}

// The first `wanted` GPUs that work, or all that do.
std::vector<int> working_gpus(const GpuSurvey& survey, std::size_t wanted) {
  std::vector<int> gpus;
  for (int gpu = 0; gpu < survey.count && gpus.size() < wanted; ++gpu) {
    if (!survey.fault(gpu)) gpus.push_back(gpu);
  }
  return gpus;
}

// A worker's own GPUs among those of its machine. It tries no other's, since that takes memory.
std::vector<int> gpus_in_turn(const PlacementOptions& options, const GpuSurvey& survey) {
  const std::size_t clones = count_clones(options);
  if (std::cmp_less(survey.count, clones * options.local_count)) {
    throw ConfigError(fmt::format(
        "{} workers on this machine need {} GPUs, and it has {}. Start fewer, or let them share "
        "cards with --devices.",
        options.local_count, clones * options.local_count, survey.count));
  }
  std::vector<int> gpus(clones);
  std::iota(gpus.begin(), gpus.end(), static_cast<int>(options.local_task * clones));
  return gpus;
}

std::optional<std::string> first_fault(const GpuSurvey& survey, const std::vector<int>& gpus) {
  for (const int gpu : gpus) {
    if (gpu >= survey.count) {
      return fmt::format("there is no GPU {}: the last is number {}", gpu, survey.count - 1);
    }
    if (const auto fault = survey.fault(gpu)) {
      return fmt::format("GPU {} cannot run a kernel ({})", gpu, *fault);
    }
  }
  return std::nullopt;
}

std::string cpu_notice(const GpuSurvey& survey) {
  const auto notice = [](std::string_view cause, std::string_view remedy) {
    return fmt::format("{}, so this runs on the CPU. {}.", cause, remedy);
  };
  if (survey.count > 0) {
    return notice(first_fault(survey, {0}).value_or("No GPU can run a kernel"),
                  "If the card is not full, build with a libtorch that supports it and its driver");
  }
  if (!survey.driver_loaded) {
    return notice("No NVIDIA GPU was found",
                  "If there is one, install its driver; if not, pass --clone_on_cpu");
  }
  if (!survey.libtorch_has_cuda) {
    return notice("There is an NVIDIA driver, but this libtorch has no CUDA",
                  "Build again with a CUDA build of libtorch");
  }
  return notice("CUDA sees no GPU",
                "Check CUDA_VISIBLE_DEVICES, and that the driver is new enough for this libtorch");
}

}  // namespace

Placement detail::place_clones(const PlacementOptions& options, const GpuSurvey& survey) {
  Placement placement{.num_clones = count_clones(options),
                      .threads_per_clone = options.threads_per_clone};
  if (options.clone_on_cpu) return placement;

  const bool in_turn = options.devices.empty() && options.local_count > 1 &&
                       std::cmp_greater(survey.count, placement.num_clones);
  const std::vector<int> listed = in_turn ? gpus_in_turn(options, survey) : options.devices;
  if (listed.empty()) {
    placement.gpus = working_gpus(survey, placement.num_clones);
    if (!placement.gpus.empty() && placement.gpus.size() < placement.num_clones) {
      throw ConfigError(
          fmt::format("{0} clones need {0} GPUs, and this machine has {1} in working order. Lower "
                      "--num_clones, or let clones share a card, as in --devices={2},{2}.",
                      placement.num_clones, placement.gpus.size(), placement.gpus.front()));
    }
  } else if (const auto fault = first_fault(survey, listed); !fault) {
    placement.gpus = listed;
  } else if (!working_gpus(survey, 1).empty()) {
    throw ConfigError(fmt::format("{}. Change --devices.", *fault));
  }
  if (placement.gpus.empty()) placement.notice = cpu_notice(survey);
  return placement;
}

Placement place_clones(const PlacementOptions& options) {
  // Whoever asks for the CPU is spared the driver's start-up.
  return detail::place_clones(options, options.clone_on_cpu ? GpuSurvey{} : detail::survey_gpus());
}

std::string to_string(const Placement& placement) {
  const bool one = placement.num_clones == 1;
  const std::string clones = fmt::format("{} clone{}", placement.num_clones, one ? "" : "s");
  if (!placement.gpus.empty()) {
    return fmt::format("{} on GPU{} {}", clones, one ? "" : "s", fmt::join(placement.gpus, ", "));
  }
  const std::size_t threads = placement.threads_per_clone;
  if (threads == 0) return clones + " on the CPU";
  return fmt::format("{} on the CPU, {} thread{}{}", clones, threads, threads == 1 ? "" : "s",
                     one ? "" : " each");
}

}  // namespace stoker
