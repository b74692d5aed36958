#include "stoker/cli/command.h"
#include "stoker/trainer/devices/gpu_survey.h"

namespace stoker::cli {
namespace {

class Probe final : public Command {
 public:
  std::string description() const override { return "Tells `stoker doctor` what libtorch finds."; }
  void declare(Flags& /*flags*/) override {}

  Report run(const Flags& /*flags*/) override {
    const detail::CudaVersions versions = detail::cuda_versions();
    const detail::GpuSurvey survey = detail::survey_gpus();
    Json faults = Json::array();
    for (int gpu = 0; gpu < survey.count; ++gpu) faults.push_back(survey.fault(gpu).value_or(""));
    return {{{"cuda", versions.cuda},
             {"cudnn", versions.cudnn},
             {"nccl", versions.nccl},
             {"faults", faults}}};
  }
};

}  // namespace

std::unique_ptr<Command> make_probe() {
  return std::make_unique<Probe>();
}

}  // namespace stoker::cli
