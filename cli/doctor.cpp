#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/cli/command.h"
#include "stoker/cli/programs.h"
#include "stoker/cli/tables.h"
#include "stoker/runtime/error.h"
#include "stoker/runtime/machine.h"
#include "stoker/runtime/messages/units.h"
#include "stoker/tools/doctor/built_with.h"
#include "stoker/tools/doctor/problems.h"

namespace stoker::cli {
namespace {

using detail::format_bytes;

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

std::string or_none(const std::string& text) {
  return text.empty() ? "none" : text;
}

void add_line(Report& report, std::string_view label, const std::string& text) {
  report.text += fmt::format("{:<10}{}", label, wrapped(text, std::string(10, ' ')).substr(10));
}

void add_host(Report& report, const MachineSurvey& survey) {
  const std::size_t budget = detail::default_memory_budget();
  report.json["cpu"] = {{"model", survey.cpu_model},
                        {"cores", survey.cores},
                        {"usable_cores", survey.usable_cores},
                        {"vector_instructions", survey.vector_instructions}};
  report.json["memory"] = {{"total_bytes", survey.total_memory},
                           {"available_bytes", survey.available_memory},
                           {"budget_bytes", budget}};
  add_line(report, "CPU",
           fmt::format("{}{}{} of {} usable, vector instructions: {}", survey.cpu_model,
                       survey.cpu_model.empty() ? "" : ", ", survey.usable_cores,
                       counted(survey.cores, "core"), survey.vector_instructions));
  add_line(report, "Memory",
           fmt::format("{} available of {}, and a pipeline takes at most {}",
                       format_bytes(survey.available_memory), format_bytes(survey.total_memory),
                       format_bytes(budget)));
}

void add_graphics(Report& report, const GraphicsSurvey& graphics) {
  report.json["gpus"] = Json::array();
  for (std::size_t i = 0; i < graphics.cards.size(); ++i) {
    const GraphicsCard& card = graphics.cards[i];
    const std::string capability =
        card.compute_capability > 0 ? fmt::format("{:.1f}", card.compute_capability) : "";
    report.json["gpus"].push_back(
        {{"index", i},
         {"name", card.name},
         {"memory_bytes", card.memory_bytes > 0 ? Json(card.memory_bytes) : Json()},
         {"compute_capability", or_null(capability)}});
    add_line(report, fmt::format("GPU {}", i),
             card.name + (card.memory_bytes > 0 ? ", " + format_bytes(card.memory_bytes) : "") +
                 (capability.empty() ? "" : ", compute capability " + capability));
  }
  if (graphics.cards.empty()) add_line(report, "GPU", "none");
  report.json["driver"] = or_null(graphics.driver);
  add_line(report, "Driver", or_none(graphics.driver));
}

void add_libraries(Report& report, const TrainerSurvey& trainer) {
  const CudaSurvey cuda = trainer.cuda.value_or(CudaSurvey());
  report.json["libtorch"] = trainer.present ? Json{{"version", or_null(trainer.libtorch_version)},
                                                   {"cuda", trainer.cuda.has_value()}}
                                            : Json();
  report.json.update({{"cuda", or_null(cuda.version)},
                      {"cudnn", or_null(cuda.cudnn)},
                      {"nccl", or_null(cuda.nccl)},
                      {"mpi", or_null(trainer.mpi)}});
  const std::string build =
      trainer.libtorch_version + (trainer.cuda ? " for CUDA" : " for the CPU");
  add_line(report, "libtorch", trainer.present ? build : "none");
  add_line(report, "CUDA",
           fmt::format("{}, cuDNN {}, NCCL {}", or_none(cuda.version), or_none(cuda.cudnn),
                       or_none(cuda.nccl)));
  add_line(report, "MPI", or_none(trainer.mpi));
  std::vector<std::string> codecs;
  for (const auto& [name, version] : detail::codec_versions()) {
    report.json["codecs"][name] = version;
    codecs.push_back(fmt::format("{} {}", name, version));
  }
  add_line(report, "Codecs", fmt::to_string(fmt::join(std::span(codecs).first(4), ", ")));
  add_line(report, "", fmt::to_string(fmt::join(std::span(codecs).subspan(4), ", ")));
}

void add_problems(Report& report, const std::vector<MachineProblem>& problems) {
  report.json["problems"] = Json::array();
  for (const auto& [problem, fix, matters] : problems) {
    report.json["problems"].push_back({{"problem", problem}, {"fix", fix}, {"matters", matters}});
    report.text += "\n";
    add_line(report, matters ? "Matters" : "Harmless", problem);
    add_line(report, "  Fix", fix);
  }
  if (std::ranges::none_of(problems, &MachineProblem::matters))
    report.text += "\nNothing here stands in the way.\n";
}

class Doctor final : public Command {
 public:
  std::string description() const override {
    return R"(Says what this machine has, what Stoker will use of it, and how to mend what is wrong.
The exit status is 0 whatever it finds.

  stoker doctor --num_clones=4

It lists the usable cores and vector instructions, the memory, the GPUs, the driver, libtorch,
CUDA, cuDNN, NCCL, MPI and the codecs. It asks nvidia-smi, ldd and mpirun, so it works where the
trainer cannot start. With a libtorch for CUDA, it also runs a kernel on each card.

With --json it gives `cpu`, `memory`, `gpus`, the libraries' versions, and `problems`, each with
`problem`, `fix` and `matters`. A problem matters if it would make the run fail, or leave a GPU
unused that the run needs.)";
  }

  void declare(Flags& flags) override {
    flags.add("num_clones", intent_.num_clones, "Judges the machine for a run with this many.");
    flags.add("worker_replicas", intent_.worker_replicas,
              "Likewise, for the workers on this machine.");
  }

  Report run(const Flags& /*flags*/) override {
    for (const std::size_t count : {intent_.num_clones, intent_.worker_replicas}) {
      if (count < 1 || count > 1'000'000)
        throw ConfigError("--num_clones and --worker_replicas go from 1 to a million");
    }
    const MachineSurvey survey =
        survey_machine({.trainer_program = trainer_program(), .mpirun = find_mpirun()});
    Report report;
    add_host(report, survey);
    add_graphics(report, survey.graphics);
    add_libraries(report, survey.trainer);
    const std::size_t gpus = usable_gpus(survey);
    report.json["usable_gpus"] = gpus;
    add_line(
        report, "Will use",
        fmt::format(
            "{} for input, and {} for training", counted(survey.usable_cores, "thread"),
            gpus > 0 ? counted(std::min(gpus, intent_.num_clones * intent_.worker_replicas), "GPU")
                     : "the CPU"));
    add_problems(report, find_problems(survey, intent_));
    return report;
  }

 private:
  IntendedRun intent_;
};

}  // namespace

std::unique_ptr<Command> make_doctor() {
  return std::make_unique<Doctor>();
}

}  // namespace stoker::cli
