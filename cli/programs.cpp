#include "stoker/cli/programs.h"

#include <unistd.h>

namespace stoker::cli {

std::filesystem::path trainer_program() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("stoker-trainer");
}

std::string find_mpirun() {
  return access(STOKER_MPIRUN, X_OK) == 0 ? STOKER_MPIRUN : "mpirun";
}

}  // namespace stoker::cli
