#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>

namespace stoker {

/// The cores that this process may keep busy: its affinity mask, cut to its share of the cgroup's
/// limits and of the cores on which a launcher (torchrun, Open MPI, Slurm) put its workers.
std::size_t usable_cores();

/// The bytes that this process could still take: the machine's available memory, cut to its
/// cgroup's limit, and divided among the workers of this machine.
std::size_t available_memory();

namespace detail {

inline std::size_t default_memory_budget() {
  return available_memory() / 4;
}

struct CgroupLimits {
  std::optional<double> cores;
  std::optional<std::size_t> memory;
};

/// The tightest limits on this process's cgroup and its parents, in either version of cgroups.
/// `root` is the folder that holds proc/ and sys/.
CgroupLimits cgroup_limits(const std::filesystem::path& root);

/// The cores of the process that launched this worker, which is the nearest ancestor that does not
/// have the launcher's `variable`. All of its workers are within those, whether or not it has bound
/// them to fewer. Empty if it cannot be seen.
std::optional<std::size_t> launchers_cores(const std::filesystem::path& root,
                                           std::string_view variable);

}  // namespace detail
}  // namespace stoker
