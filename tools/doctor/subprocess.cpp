#include "stoker/tools/doctor/subprocess.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace stoker::detail {
namespace {

// Returns 0, or the errno for why the program did not start.
int spawn(pid_t& child, std::vector<std::string>& words, int output) {
  const std::vector<char*> pointers = argv_of(words);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  const int error = posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

std::optional<std::string> read_to_end(int input, std::chrono::seconds timeout) {
  using namespace std::chrono;
  const auto deadline = steady_clock::now() + timeout;
  std::string text;
  std::array<char, 4096> piece{};
  while (true) {
    const auto left = duration_cast<milliseconds>(deadline - steady_clock::now()).count();
    pollfd wanted{input, POLLIN, 0};
    if (left <= 0 || poll(&wanted, 1, static_cast<int>(left)) <= 0) return std::nullopt;
    const ssize_t size = read(input, piece.data(), piece.size());
    if (size <= 0) return text;
    text.append(piece.data(), size);
  }
}

}  // namespace

std::vector<char*> argv_of(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::optional<ProgramOutput> run_program(std::vector<std::string> words,
                                         std::chrono::seconds timeout) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  pid_t child = 0;
  const int error = spawn(child, words, ends[1]);
  close(ends[1]);
  const std::optional<std::string> text = error == 0 ? read_to_end(ends[0], timeout) : std::nullopt;
  close(ends[0]);
  if (error == ENOENT) return std::nullopt;
  if (error != 0) return ProgramOutput{false, std::generic_category().message(error)};
  if (!text) {
    kill(child, SIGKILL);  // It is not waited for, since it may be stuck inside the kernel.
    return ProgramOutput{false, fmt::format("no answer in {} seconds", timeout.count())};
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status))
    return ProgramOutput{false, fmt::format("ended by signal {}", WTERMSIG(status))};
  return ProgramOutput{status == 0, *text};
}

}  // namespace stoker::detail
