#include "stoker/cli/training/launcher.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stoker/cli/programs.h"
#include "stoker/cli/training/signals.h"
#include "stoker/runtime/error.h"
#include "stoker/tools/doctor/subprocess.h"

namespace stoker::cli {
namespace {

[[noreturn]] void cannot_start() {
  throw Error("cannot start the workers: " + std::generic_category().message(errno));
}

// Stoker divides the cores itself, and mpirun would give each worker only one. The workers talk
// through shared memory.
std::vector<std::string> command_line(std::size_t count) {
  std::vector<std::string> words = {find_mpirun(),
                                    "-n",
                                    std::to_string(count),
                                    "--stdin",
                                    "none",
                                    "--bind-to",
                                    "none",
                                    "--oversubscribe",
                                    "--host",
                                    "localhost",
                                    "--mca",
                                    "pml",
                                    "ob1",
                                    "--mca",
                                    "btl",
                                    "self,vader"};
  if (geteuid() == 0) words.emplace_back("--allow-run-as-root");
  words.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  std::ifstream own("/proc/self/cmdline");
  std::string word;
  std::getline(own, word, '\0');
  while (std::getline(own, word, '\0')) {
    if (word == ":")
      throw ConfigError("mpirun would take the argument ':' for its own. Write --flag=: instead.");
    words.push_back(word);
  }
  return words;
}

// Inside a step of Slurm's, mpirun would take the step's one task for its allocation, and the
// workers would join the step's process manager.
void leave_slurm() {
  std::vector<std::string> names;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("SLURM_") || text.starts_with("PMI_") ||
        (text.starts_with("PMIX_") && !text.starts_with("PMIX_MCA_"))) {
      names.emplace_back(text.substr(0, text.find('=')));
    }
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

// mpirun gets its own process group, since it answers a terminal's Ctrl-C by killing the workers.
pid_t start(std::vector<std::string> words, int errors) {
  const std::vector<char*> pointers = detail::argv_of(words);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) cannot_start();
  if (child > 0) return child;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(errors, STDERR_FILENO);
  if (getppid() == parent) execvp(pointers[0], pointers.data());
  _exit(127);
}

// Passes on the workers' standard error, without the box in which mpirun would follow their own
// message with the news that they have ended.
void relay(int errors) {
  const std::unique_ptr<FILE, int (*)(FILE*)> lines(fdopen(errors, "r"), std::fclose);
  std::string box;
  std::array<char, 4096> line{};
  while (lines && std::fgets(line.data(), line.size(), lines.get()) != nullptr) {
    const bool is_edge = std::string_view(line.data()).starts_with(std::string(40, '-'));
    const bool opens = is_edge && box.empty();
    const bool inside = !is_edge && !box.empty();
    box += line.data();
    if (opens || inside) continue;
    if (!is_edge || box.find("non-zero") == std::string::npos) std::fputs(box.c_str(), stderr);
    box.clear();
  }
  std::fputs(box.c_str(), stderr);
}

}  // namespace

int launch_workers(std::size_t count) {
  std::array<int, 2> errors{};
  if (pipe2(errors.data(), O_CLOEXEC) != 0) cannot_start();
  leave_slurm();
  const pid_t mpirun = start(command_line(count), errors[1]);
  close(errors[1]);
  // It passes this signal on, and unlike SIGTERM does not follow it with SIGKILL.
  const StopSignals signals([mpirun] { kill(mpirun, SIGUSR1); });
  relay(errors[0]);
  int outcome = 0;
  while (waitpid(mpirun, &outcome, 0) < 0 && errno == EINTR) {
  }
  const int status = WIFEXITED(outcome) ? WEXITSTATUS(outcome) : 128 + WTERMSIG(outcome);
  if (status == 128 + SIGUSR1 && StopSignals::exit_status() != 0) return StopSignals::exit_status();
  if (status == 127)
    throw ConfigError("--worker_replicas needs Open MPI's mpirun, which cannot be run.");
  if (status <= 2 || status == 128 + SIGINT || status == 128 + SIGTERM || status == 128 + SIGUSR1)
    return status;
  throw Error(
      "a worker has died, or mpirun has failed. The same command goes on from the last "
      "checkpoint.");
}

}  // namespace stoker::cli
