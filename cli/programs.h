#pragma once

#include <filesystem>
#include <string>

// The other programs that `stoker` starts.

namespace stoker::cli {

/// Returns the path of `stoker-trainer`, which stands beside this program if it was built.
std::filesystem::path trainer_program();

/// Returns the mpirun of the MPI that Stoker was built with, or else the name to look up in PATH.
std::string find_mpirun();

}  // namespace stoker::cli
