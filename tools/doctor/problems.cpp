#include "stoker/tools/doctor/problems.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/tools/wording.h"

namespace stoker {
namespace {

using detail::counted;

// scripts/libtorch_variant.sh chooses by the same figures.
struct CudaNeeds {
  int version;
  int driver;
  double compute_capability;
};
constexpr CudaNeeds cuda_12{12, 525, 5.0};
constexpr CudaNeeds cuda_13{13, 580, 7.5};

std::int64_t major_of(const std::string& version) {
  return std::strtoll(version.c_str(), nullptr, 10);
}

class Examination {
 public:
  Examination(const MachineSurvey& survey, const IntendedRun& intent)
      : survey_(survey),
        graphics_(survey.graphics),
        trainer_(survey.trainer),
        intent_(intent),
        needs_(trainer_.cuda && major_of(trainer_.cuda->version) >= cuda_13.version ? cuda_13
                                                                                    : cuda_12),
        clones_(intent.num_clones * intent.worker_replicas),
        gpus_(usable_gpus(survey)) {}

  std::vector<MachineProblem> problems() && {
    check_trainer();
    // A failure of one of these checks would also fail the next, so only the first is reported.
    if (check_driver() && check_cards() && trainer_.present) check_cuda();
    check_clones();
    check_mpi();
    check_cpu();
    std::ranges::stable_partition(problems_, &MachineProblem::matters);
    return std::move(problems_);
  }

 private:
  void check_trainer() {
    if (!trainer_.present) {
      problems_.push_back(
          {"This installation has no trainer, so train, eval and predict do not run. The loaders "
           "and the other commands do.",
           "`./run build` in a checkout builds it.", clones_ > 1});
    } else if (!trainer_.missing_libraries.empty()) {
      problems_.push_back(
          {fmt::format("The trainer cannot start without {}.",
                       fmt::join(trainer_.missing_libraries, ", ")),
           "Run `./run build` again, or add the folder with what is missing to LD_LIBRARY_PATH.",
           true});
    }
  }

  bool check_driver() {
    if (gpus_ > 0) return true;  // A kernel has run, so the driver works.
    if (!graphics_.failure.empty()) {
      problems_.push_back({"nvidia-smi fails: " + graphics_.failure,
                           "If there is a card: restart the machine after an update of the driver, "
                           "or else install that again.",
                           graphics_.on_bus > 0});
    } else if (graphics_.cards.empty() && graphics_.on_bus > 0) {
      problems_.push_back(
          {"There is an NVIDIA card, but no driver for it.",
           fmt::format("Install NVIDIA's driver, {} or later. Start a container with --gpus=all.",
                       cuda_12.driver),
           true});
    } else if (!graphics_.cards.empty() && major_of(graphics_.driver) < needs_.driver) {
      const bool older_build_serves = major_of(graphics_.driver) >= cuda_12.driver;
      problems_.push_back(
          {fmt::format("The driver, {}, is too old for CUDA {}.", graphics_.driver, needs_.version),
           fmt::format(
               "Install driver {} or later{}", needs_.driver,
               older_build_serves ? ", or run `STOKER_LIBTORCH=cuda129 ./run build`." : "."),
           true});
    } else {
      return !graphics_.cards.empty();
    }
    return false;
  }

  // Returns whether any card is new enough.
  bool check_cards() {
    const auto too_old = [&](const GraphicsCard& card) {
      return card.compute_capability > 0 && card.compute_capability < needs_.compute_capability;
    };
    old_cards_ = std::ranges::count_if(graphics_.cards, too_old);
    for (const GraphicsCard& card : graphics_.cards) {
      if (!too_old(card)) continue;
      problems_.push_back(
          {fmt::format(
               "The {} has compute capability {:.1f}, and libtorch for CUDA {} needs {:.1f}.",
               card.name, card.compute_capability, needs_.version, needs_.compute_capability),
           card.compute_capability >= cuda_12.compute_capability
               ? "Run `STOKER_LIBTORCH=cuda129 ./run build`."
               : "Use a newer card, or the CPU.",
           graphics_.cards.size() - old_cards_ < clones_});
    }
    return old_cards_ == 0 || old_cards_ < graphics_.cards.size();
  }

  void check_cuda() {
    if (!trainer_.missing_libraries.empty()) return;
    if (!trainer_.cuda) {
      problems_.push_back({"There is a GPU, but this libtorch is for the CPU alone.",
                           "Run `./run build` again, with STOKER_LIBTORCH not set: it takes the "
                           "libtorch that suits the card.",
                           true});
      return;
    }
    const CudaSurvey& cuda = *trainer_.cuda;
    if (!cuda.failure.empty()) {
      problems_.push_back({"The trainer fails as it starts CUDA: " + cuda.failure,
                           "See that LD_LIBRARY_PATH names no other CUDA than libtorch's, and run "
                           "`./run build` again.",
                           true});
    } else if (cuda.faults.empty()) {
      problems_.push_back({"The driver has a GPU, but CUDA sees none.",
                           "Unset CUDA_VISIBLE_DEVICES, or list a GPU in it.", true});
    } else {
      check_gpus_in(cuda);
    }
  }

  void check_gpus_in(const CudaSurvey& cuda) {
    for (std::size_t gpu = 0; gpu < cuda.faults.size() && cuda.faults.size() - gpus_ > old_cards_;
         ++gpu) {
      const std::string& fault = cuda.faults[gpu];
      if (fault.empty()) continue;
      problems_.push_back({fmt::format("CUDA's GPU {} cannot run a kernel: {}", gpu, fault),
                           fault.find("no kernel image") != std::string::npos
                               ? "This libtorch has no code for the card. Build with one that has."
                               : "End the programs that use it: nvidia-smi lists them.",
                           gpus_ < clones_});
    }
    if (cuda.cudnn.empty()) {
      problems_.push_back({"This libtorch has no cuDNN, so convolutions are slow.",
                           "Build with `./run build`, whose libtorch has it.", true});
    }
    if (cuda.nccl.empty() && gpus_ > 1) {
      problems_.push_back(
          {"This libtorch has no NCCL, so workers exchange gradients through the host's memory.",
           "Build with `./run build`, whose libtorch has it.", intent_.worker_replicas > 1});
    }
  }

  void check_clones() {
    const std::size_t cards = gpus_ > 0 ? gpus_ : graphics_.cards.size();
    if (cards > 0 && clones_ > cards) {
      problems_.push_back({fmt::format("{} are more than the {} here.", counted(clones_, "clone"),
                                       counted(cards, "GPU")),
                           "Lower --num_clones, or let clones share a card, as in --devices=0,0.",
                           true});
    } else if (cards == 0 && graphics_.on_bus == 0) {
      problems_.push_back(
          {clones_ == 1
               ? "There is no NVIDIA GPU, so training runs on the CPU."
               : fmt::format("There is no NVIDIA GPU, so the {} share {} of the CPU.",
                             counted(clones_, "clone"), counted(survey_.usable_cores, "core")),
           clones_ > survey_.usable_cores ? "Lower --num_clones."
                                          : "--clone_on_cpu says that you mean it.",
           clones_ > survey_.usable_cores});
    }
  }

  void check_mpi() {
    if (!trainer_.present || !trainer_.missing_libraries.empty()) return;
    const auto add = [&](const std::string& cause) {
      problems_.push_back({cause + ", so there can be only one worker.",
                           "Install Open MPI and build again, as `./run build` does.",
                           intent_.worker_replicas > 1});
    };
    if (!trainer_.built_with_mpi) {
      add("Stoker was built without MPI");
    } else if (!trainer_.missing_mpi_libraries.empty()) {
      add(fmt::format("MPI cannot load without {}",
                      fmt::join(trainer_.missing_mpi_libraries, ", ")));
    } else if (trainer_.mpi.empty()) {
      add("mpirun does not run");
    }
  }

  void check_cpu() {
    constexpr std::size_t cores_for_a_gpu = 3;
    if (survey_.vector_instructions == "none" || survey_.vector_instructions == "SSE4") {
      problems_.push_back({"The CPU shows no AVX2, so images are prepared more slowly.",
                           "In a virtual machine, choose the host's own type of CPU."});
    }
    if (const std::size_t fed = std::min(gpus_, clones_);
        survey_.usable_cores < cores_for_a_gpu * fed) {
      problems_.push_back({fmt::format("{} may not keep {} fed with photographs.",
                                       counted(survey_.usable_cores, "core"), counted(fed, "GPU")),
                           "`stoker bench` measures it. Give the job more cores, or use --cache."});
    }
  }

  MachineSurvey survey_;
  GraphicsSurvey graphics_;
  TrainerSurvey trainer_;
  IntendedRun intent_;
  CudaNeeds needs_;
  std::size_t clones_;
  std::size_t gpus_;
  std::size_t old_cards_ = 0;
  std::vector<MachineProblem> problems_;
};

}  // namespace

std::size_t usable_gpus(const MachineSurvey& survey) {
  return survey.trainer.cuda ? std::ranges::count(survey.trainer.cuda->faults, "") : 0;
}

std::vector<MachineProblem> find_problems(const MachineSurvey& survey, const IntendedRun& intent) {
  return Examination(survey, intent).problems();
}

}  // namespace stoker
