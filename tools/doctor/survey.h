#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// Finds out what a machine has, as `stoker doctor` does. A string is empty for what it lacks.

namespace stoker {

struct GraphicsCard {
  std::string name;
  /// This and the next are 0 where the driver does not report them.
  std::uint64_t memory_bytes = 0;
  double compute_capability = 0;
};

/// What the PCI bus and NVIDIA's driver report.
struct GraphicsSurvey {
  /// The number of NVIDIA's cards on the PCI bus, which shows them even without a driver.
  std::size_t on_bus = 0;
  /// The driver's version.
  std::string driver;
  /// What nvidia-smi said, if it is installed and failed.
  std::string failure;
  std::vector<GraphicsCard> cards;
};

/// What a libtorch with CUDA reports.
struct CudaSurvey {
  /// The versions of CUDA, cuDNN and NCCL.
  std::string version;
  std::string cudnn;
  std::string nccl;
  /// One for each GPU that CUDA sees: why it cannot run a kernel, or an empty string if it can.
  std::vector<std::string> faults;
  /// Why libtorch could not be asked, if it could not.
  std::string failure;
};

/// The state of the program `stoker-trainer`.
struct TrainerSurvey {
  bool present = false;
  std::vector<std::string> missing_libraries;
  /// It is also empty where libtorch's headers are not installed beside it.
  std::string libtorch_version;
  /// It is set if libtorch was built for CUDA.
  std::optional<CudaSurvey> cuda;
  /// "Open MPI 5.0.8", if the trainer was built with MPI and its mpirun answers.
  std::string mpi;
  bool built_with_mpi = false;
  std::vector<std::string> missing_mpi_libraries;
};

struct MachineSurvey {
  std::string cpu_model;
  std::size_t cores = 0;
  /// How many of the cores this process may use.
  std::size_t usable_cores = 0;
  /// What the image kernels use on this CPU: "AVX-512", "AVX2", "SSE4", "NEON" or "none".
  std::string vector_instructions;
  /// In bytes.
  std::uint64_t total_memory = 0;
  std::uint64_t available_memory = 0;
  GraphicsSurvey graphics;
  TrainerSurvey trainer;
};

struct SurveyOptions {
  /// The path of `stoker-trainer`. If no program is there, the survey finds no trainer.
  std::filesystem::path trainer_program;
  /// The launcher to ask for MPI's version.
  std::string mpirun = "mpirun";
};

/// Examines this machine, by running nvidia-smi, ldd and mpirun, each under a time limit. It loads
/// neither libtorch nor MPI, so it works where they are broken: only a libtorch with CUDA is run at
/// all, in a process of its own. Any thread may call it.
MachineSurvey survey_machine(const SurveyOptions& options = {});

}  // namespace stoker
