#include "stoker/trainer/workers.h"

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <utility>

#include <dlfcn.h>
#include <fmt/format.h>

#include "stoker/trainer/distributed/transport.h"
#include "stoker/trainer/loop/require.h"

namespace stoker {
namespace {

// Slurm's comes last: mpirun inside an allocation uses srun for its own daemons.
std::optional<std::size_t> launched_count() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) return std::strtoul(value, nullptr, 10);
  }
  return std::nullopt;
}

// It stays loaded, since MPI leaves handlers behind.
decltype(&stoker_open_mpi) load_mpi() {
  Dl_info here{};
  dladdr(reinterpret_cast<const void*>(&launched_count), &here);
  const auto path = std::filesystem::path(here.dli_fname).replace_filename("libstoker_mpi.so");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) {
    throw ConfigError(fmt::format(
        "several workers need MPI ({}). Install Open MPI, and build Stoker again.", dlerror()));
  }
  return reinterpret_cast<decltype(&stoker_open_mpi)>(dlsym(library, "stoker_open_mpi"));
}

}  // namespace

Workers::Workers(std::shared_ptr<detail::Transport> transport) : transport_(std::move(transport)) {}

bool Workers::launched() {
  // Slurm runs everything as a step, an interactive shell too.
  return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || launched_count().value_or(1) > 1;
}

Workers Workers::join(const JoinOptions& options) {
  detail::require_positive("worker_timeout_secs", options.timeout.count());
  const std::size_t expected = launched_count().value_or(1);
  if (expected <= 1) return {};
  Workers workers{std::shared_ptr<detail::Transport>(load_mpi()(options))};
  if (workers.count() != expected) {
    throw ConfigError(fmt::format(
        "the launcher started {} processes, but MPI found {}. Use srun --mpi=pmix, or the mpirun "
        "of the MPI that Stoker was built with.",
        expected, workers.count()));
  }
  return workers;
}

std::size_t Workers::count() const noexcept {
  return transport_ ? transport_->seat().count : 1;
}

std::size_t Workers::task() const noexcept {
  return transport_ ? transport_->seat().task : 0;
}

std::size_t Workers::local_count() const noexcept {
  return transport_ ? transport_->seat().local_count : 1;
}

std::size_t Workers::local_task() const noexcept {
  return transport_ ? transport_->seat().local_task : 0;
}

}  // namespace stoker
