#include "stoker/runtime/machine.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

#include <sched.h>
#include <unistd.h>

namespace stoker {
namespace {

namespace fs = std::filesystem;

// Empty for a missing file, and for the words by which cgroups mean "no limit" ("max", "-1").
std::optional<double> read_limit(const fs::path& file, int skipped_words = 0) {
  std::ifstream stream(file);
  std::string word;
  while (skipped_words-- > 0) stream >> word;
  double value = 0;
  return stream >> value && value > 0 ? std::optional(value) : std::nullopt;
}

// Counts the cores in a list such as "0-3,8". Returns nothing for an empty list.
std::optional<std::size_t> count_cores(const std::string& list) {
  std::istringstream ranges(list);
  std::size_t count = 0;
  for (std::size_t first = 0; ranges >> first; ranges.ignore()) {
    std::size_t last = first;
    if (ranges.peek() == '-') ranges.ignore() >> last;
    count += last - first + 1;
  }
  return count > 0 ? std::optional(count) : std::nullopt;
}

// The rest of the first entry of a file that begins with `key`.
std::optional<std::string> find_entry(const fs::path& file, std::string_view key,
                                      char separator = '\n') {
  std::ifstream stream(file);
  for (std::string entry; std::getline(stream, entry, separator);) {
    if (entry.starts_with(key)) return entry.substr(key.size());
  }
  return std::nullopt;
}

void tighten(detail::CgroupLimits& limits, const fs::path& group) {
  const auto quota = [&](std::optional<double> time, std::optional<double> period) {
    if (time && period) limits.cores = std::min(limits.cores.value_or(HUGE_VAL), *time / *period);
  };
  quota(read_limit(group / "cpu.max"), read_limit(group / "cpu.max", 1));
  quota(read_limit(group / "cpu.cfs_quota_us"), read_limit(group / "cpu.cfs_period_us"));
  for (const char* name : {"cpuset.cpus.effective", "cpuset.effective_cpus"}) {
    quota(count_cores(find_entry(group / name, "").value_or("")), 1);
  }
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (const auto bytes = read_limit(group / name); bytes && *bytes < 0x1p62) {
      limits.memory = std::min(limits.memory.value_or(SIZE_MAX), static_cast<std::size_t>(*bytes));
    }
  }
}

// Finds the variable that tells how many workers are on this machine, or null if no launcher set
// one.
const char* launchers_variable() {
  for (const char* name :
       {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"}) {
    if (std::getenv(name) != nullptr) return name;
  }
  return nullptr;
}

std::size_t local_workers() {
  const char* name = launchers_variable();
  const char* value = name != nullptr ? std::getenv(name) : nullptr;
  return value != nullptr ? std::max<std::size_t>(1, std::strtoul(value, nullptr, 10)) : 1;
}

std::size_t machine_memory() {
  if (const auto kilobytes = find_entry("/proc/meminfo", "MemAvailable:")) {
    return std::stoull(*kilobytes) * 1024;
  }
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

}  // namespace

detail::CgroupLimits detail::cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream memberships(root / "proc/self/cgroup");
  // Each line is "number:controllers:path". Version 2 has one line, with no controllers.
  for (std::string line; std::getline(memberships, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    fs::path group = root / "sys/fs/cgroup" / line.substr(first + 1, second - first - 1);
    tighten(limits, group);
    for (const fs::path& name : fs::path(line.substr(second + 1)).relative_path()) {
      tighten(limits, group /= name);
    }
  }
  return limits;
}

std::optional<std::size_t> detail::launchers_cores(const fs::path& root,
                                                   std::string_view variable) {
  // Between the launcher and this process there may be a script, which has the variable too.
  fs::path process = root / "proc/self";
  do {
    const std::string parent = find_entry(process / "status", "PPid:\t").value_or("0");
    process = root / "proc" / parent;
  } while (find_entry(process / "environ", std::string(variable) + "=", '\0'));
  return count_cores(find_entry(process / "status", "Cpus_allowed_list:").value_or(""));
}

std::size_t usable_cores() {
  const auto online = static_cast<std::size_t>(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)));
  std::array<cpu_set_t, 8> mask{};  // One set ends at 1,024 cores.
  const std::size_t allowed = sched_getaffinity(0, sizeof(mask), mask.data()) == 0
                                  ? CPU_COUNT_S(sizeof(mask), mask.data())
                                  : online;
  std::size_t shared = online;
  if (const auto quota = detail::cgroup_limits("/").cores) {
    shared = std::min(shared, static_cast<std::size_t>(std::ceil(*quota)));
  }
  if (local_workers() > 1) {
    shared = std::min(shared, detail::launchers_cores("/", launchers_variable()).value_or(allowed));
  }
  return std::max<std::size_t>(1, std::min(allowed, shared / local_workers()));
}

std::size_t available_memory() {
  const std::size_t limit = detail::cgroup_limits("/").memory.value_or(SIZE_MAX);
  return std::min(machine_memory(), limit) / local_workers();
}

}  // namespace stoker
