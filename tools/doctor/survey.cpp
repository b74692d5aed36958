#include "stoker/tools/doctor/survey.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/machine.h"
#include "stoker/tools/doctor/built_with.h"
#include "stoker/tools/doctor/subprocess.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using detail::ProgramOutput;
using detail::run_program;

std::vector<std::string> pieces_of(const std::string& text, char separator = '\n') {
  std::vector<std::string> pieces;
  std::istringstream in(text);
  for (std::string piece; std::getline(in, piece, separator);) {
    if (!detail::trim(piece).empty()) pieces.emplace_back(detail::trim(piece));
  }
  return pieces;
}

std::string first_line(const std::string& text) {
  return pieces_of(text + "\nit said nothing").front();
}

// Finds the file's first line that begins with `start`, and returns the rest of that line.
std::string line_after(const fs::path& file, std::string_view start) {
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with(start)) return std::string(detail::trim(line.substr(start.size())));
  }
  return "";
}

std::size_t cards_on_bus() {
  std::error_code absent;
  if (fs::exists("/usr/lib/wsl/lib/libcuda.so.1", absent)) return 1;  // WSL hides the bus.
  return std::ranges::count_if(fs::directory_iterator("/sys/bus/pci/devices", absent),
                               [](const fs::path& device) {
                                 return line_after(device / "vendor", "0x") == "10de" &&
                                        line_after(device / "class", "0x").starts_with("03");
                               });
}

std::optional<ProgramOutput> ask_driver(const std::string& last_columns) {
  const auto ask_with = [&](const std::string& program) {
    return run_program({program, "--query-gpu=driver_version,name," + last_columns,
                        "--format=csv,noheader,nounits"},
                       15s);
  };
  const std::optional<ProgramOutput> answer = ask_with("nvidia-smi");
  return answer ? answer : ask_with("/usr/lib/wsl/lib/nvidia-smi");
}

GraphicsSurvey survey_graphics() {
  GraphicsSurvey graphics{.on_bus = cards_on_bus()};
  std::optional<ProgramOutput> answer = ask_driver("memory.total,compute_cap");
  // Drivers before 510 do not know the column.
  if (answer && !answer->ok && answer->text.find("compute_cap") != std::string::npos)
    answer = ask_driver("memory.total");
  if (!answer) return graphics;
  for (const std::string& line : pieces_of(answer->ok ? answer->text : "")) {
    std::vector<std::string> cells = pieces_of(line, ',');
    if (cells.size() < 3) continue;
    cells.resize(4);
    graphics.driver = cells[0];
    graphics.cards.push_back({cells[1], std::strtoull(cells[2].c_str(), nullptr, 10) << 20U,
                              std::strtod(cells[3].c_str(), nullptr)});
  }
  if (graphics.cards.empty()) graphics.failure = first_line(answer->text);
  return graphics;
}

struct Libraries {
  std::map<std::string, fs::path> found;
  std::vector<std::string> missing;
};

// Reads ldd's lines, such as "libc10.so => /lib/libc10.so (0x7f00)", "libc10.so => not found" and
// "libstdc++.so.6: version `GLIBCXX_3.4.32' not found".
Libraries libraries_of(const fs::path& file) {
  Libraries libraries;
  const auto add_missing = [&](const std::string& name) {
    if (std::ranges::count(libraries.missing, name) == 0) libraries.missing.push_back(name);
  };
  for (const std::string& line :
       pieces_of(run_program({"ldd", file}, 30s).value_or(ProgramOutput()).text)) {
    const std::size_t arrow = line.find(" => ");
    if (const std::size_t version = line.find("version `"); version != std::string::npos) {
      add_missing(line.substr(0, line.find('\'', version)).substr(version + 9));
    }
    if (arrow == std::string::npos) continue;
    const std::string name = line.substr(0, arrow);
    if (!line.ends_with("not found")) {
      libraries.found[name] = line.substr(0, line.rfind(" (")).substr(arrow + 4);
    } else {
      add_missing(name);
    }
  }
  return libraries;
}

std::string libtorch_version(const fs::path& library) {
  for (const char* header : {"headeronly/version.h", "csrc/api/include/torch/version.h"}) {
    const auto part = [&](const std::string& name) {
      return line_after(library.parent_path() / "../include/torch" / header,
                        "#define TORCH_VERSION_" + name);
    };
    if (!part("MAJOR").empty())
      return fmt::format("{}.{}.{}", part("MAJOR"), part("MINOR"), part("PATCH"));
  }
  return "";
}

CudaSurvey survey_cuda(const fs::path& trainer) {
  const ProgramOutput answer =
      run_program({trainer, "probe", "--json"}, 120s).value_or(ProgramOutput());
  for (const std::string& line : pieces_of(answer.text)) {  // Some are libtorch's warnings.
    const auto found = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (found.contains("faults"))
      return {found.at("cuda"), found.at("cudnn"), found.at("nccl"), found.at("faults")};
  }
  return {.failure = first_line(answer.text)};
}

// Turns "mpirun (Open MPI) 5.0.8" into "Open MPI 5.0.8".
std::string mpi_version(const std::string& mpirun) {
  const ProgramOutput answer = run_program({mpirun, "--version"}, 15s).value_or(ProgramOutput());
  if (!answer.ok) return "";
  std::string line = first_line(answer.text);
  line.erase(0, line.find('(') + 1);
  std::erase(line, ')');
  return line;
}

TrainerSurvey survey_trainer(const SurveyOptions& options) {
  const fs::path& program = options.trainer_program;
  if (access(program.c_str(), X_OK) != 0) return {};
  Libraries libraries = libraries_of(program);
  TrainerSurvey trainer{.present = true,
                        .missing_libraries = libraries.missing,
                        .libtorch_version = libtorch_version(libraries.found["libtorch_cpu.so"])};
  if (std::ranges::count(libraries.missing, "libtorch_cuda.so") > 0) trainer.cuda.emplace();
  if (libraries.found.contains("libtorch_cuda.so"))
    trainer.cuda = libraries.missing.empty() ? survey_cuda(program) : CudaSurvey();

  const fs::path mpi = libraries.found["libstoker_trainer.so"].replace_filename("libstoker_mpi.so");
  trainer.built_with_mpi = mpi.has_parent_path() && access(mpi.c_str(), F_OK) == 0;
  if (!trainer.built_with_mpi) return trainer;
  trainer.missing_mpi_libraries = libraries_of(mpi).missing;
  trainer.mpi = mpi_version(options.mpirun);
  return trainer;
}

}  // namespace

MachineSurvey survey_machine(const SurveyOptions& options) {
  const std::string model = line_after("/proc/cpuinfo", "model name");
  return {
      .cpu_model = std::string(detail::trim(model.substr(model.find(':') + 1))),
      .cores = static_cast<std::size_t>(sysconf(_SC_NPROCESSORS_ONLN)),
      .usable_cores = usable_cores(),
      .vector_instructions = detail::vector_instructions(),
      .total_memory = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
      .available_memory = available_memory(),
      .graphics = survey_graphics(),
      .trainer = survey_trainer(options)};
}

}  // namespace stoker
