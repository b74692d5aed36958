#include "stoker/pipeline/io/remote/command.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stoker/pipeline/io/descriptor.h"
#include "stoker/pipeline/io/remote/command_text.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

// Returns the error's number, or 0. The group lets one signal end all that the shell has started.
int spawn_shell(std::string command, int output, int errors, pid_t& process) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

  // A host such as Python ignores SIGPIPE, and the command would inherit that.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  // Without pipefail, `fetch | unpack` is a short file when fetch fails, and Debian's sh lacks it.
  // Under the name sh, bash reads no start-up file.
  const char* const shell = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
  std::array<std::string, 4> words{"sh", "-o", "pipefail", "-c"};
  const std::array<char*, 6> arguments{words[0].data(), words[1].data(), words[2].data(),
                                       words[3].data(), command.data(),  nullptr};
  const int error = posix_spawn(&process, shell, &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

class CommandRun final : public ReadStream {
 public:
  CommandRun(std::string command, std::string name, std::stop_token stop)
      : command_(std::move(command)), name_(std::move(name)), stop_(std::move(stop)) {
    wake_ = Descriptor(eventfd(0, EFD_CLOEXEC));
    if (!wake_.is_open()) fail_to_start(errno);
    Descriptor output;
    Descriptor errors;
    make_pipe(output_, output);
    make_pipe(errors_, errors);
    fcntl(output_.number(), F_SETPIPE_SZ, 256 << 10);  // It only saves switches, so it may fail.
    if (const int error = spawn_shell(command_, output.number(), errors.number(), process_);
        error != 0) {
      fail_to_start(error);
    }
  }
  CommandRun(const CommandRun&) = delete;
  CommandRun& operator=(const CommandRun&) = delete;

  // Until the shell is reaped, no other group can have its number.
  ~CommandRun() override {
    if (process_ == 0) return;
    kill(-process_, SIGKILL);
    while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  std::size_t read(std::span<std::byte> out) override {
    while (output_.is_open()) {
      if (!wait(250)) continue;
      const ssize_t got = ::read(output_.number(), out.data(), out.size());
      if (got > 0) return static_cast<std::size_t>(got);
      if (got == 0) output_ = Descriptor();
      if (got < 0 && errno != EINTR && errno != EAGAIN) fail("cannot be read: " + text_of(errno));
    }
    for (int pause = 1; process_ != 0 && !reap(); pause = std::min(2 * pause, 100)) wait(pause);
    return 0;
  }

 private:
  static constexpr std::size_t longest_tail = 1000;

  static std::string text_of(int error) { return std::generic_category().message(error); }

  void make_pipe(Descriptor& ours, Descriptor& theirs) const {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start(errno);
    ours = Descriptor(ends[0]);
    theirs = Descriptor(ends[1]);
    fcntl(ours.number(), F_SETFL, O_NONBLOCK);
  }

  // True if there is output, or its end.
  bool wait(int milliseconds) {
    const std::stop_callback on_stop(stop_, [this] { eventfd_write(wake_.number(), 1); });
    std::array<pollfd, 3> watched{{{output_.number(), POLLIN, 0},
                                   {errors_.number(), POLLIN, 0},
                                   {wake_.number(), POLLIN, 0}}};
    const int ready = poll(watched.data(), watched.size(), milliseconds);
    if (stop_.stop_requested()) throw Cancelled("the pipeline was cancelled");
    if (ready == 0) check_it_needs_no_terminal();
    if (watched[1].revents != 0) take_errors();
    return watched[0].revents != 0;
  }

  // Outside the terminal's own group, a prompt stops the command for ever.
  void check_it_needs_no_terminal() const {
    siginfo_t info{};
    waitid(P_PID, static_cast<id_t>(process_), &info, WSTOPPED | WNOHANG | WNOWAIT);
    if (info.si_pid != 0 && (info.si_status == SIGTTIN || info.si_status == SIGTTOU)) {
      fail("wants the terminal, as for a password. Log in first, or give it a key");
    }
  }

  // One read takes all that a pipe can hold.
  void take_errors() {
    if (!errors_.is_open()) return;
    std::string text(std::size_t{64} << 10U, '\0');
    const ssize_t got = ::read(errors_.number(), text.data(), text.size());
    if (got == 0) errors_ = Descriptor();
    if (got > 0) tail_.append(text.data(), static_cast<std::size_t>(got));
    if (tail_.size() <= longest_tail) return;
    // Half a URL or half a secret would not be known for one.
    const std::size_t space = tail_.find_first_of(" \r\n", tail_.size() - longest_tail);
    tail_.replace(0, space, "...");
  }

  // False while it runs.
  bool reap() {
    int status = 0;
    const pid_t reaped = waitpid(process_, &status, WNOHANG);
    if (reaped == 0) return false;
    process_ = 0;
    take_errors();
    if (reaped < 0) fail("has ended, but not told how: this program must not ignore SIGCHLD");
    if (WIFSIGNALED(status)) fail(fmt::format("was killed by signal {}", WTERMSIG(status)));
    if (WEXITSTATUS(status) != 0) fail(fmt::format("failed with status {}", WEXITSTATUS(status)));
    return true;
  }

  [[noreturn]] void fail_to_start(int error) const {
    const bool too_many = error == EMFILE || error == ENFILE || error == EAGAIN;
    fail("cannot be started: " + text_of(error) +
         (too_many ? ". Raise the limit (ulimit), or lower interleave" : ""));
  }

  [[noreturn]] void fail(const std::string& problem) const {
    const std::string said = without_words_of(
        command_, without_url_secrets(tail_.substr(0, tail_.find_last_not_of(" \r\n") + 1)));
    throw Error(fmt::format("{}: the command {}{}{}", name_, problem,
                            said.empty() ? "" : ". It said: ", said));
  }

  std::string command_;
  std::string name_;
  std::stop_token stop_;
  Descriptor wake_;
  Descriptor output_;
  Descriptor errors_;
  pid_t process_ = 0;
  std::string tail_;  // The end of the command's standard error.
};

class CommandRemote final : public RemoteFile {
 public:
  CommandRemote(std::string command, std::string name, Facts facts)
      : RemoteFile(std::move(facts)), command_(std::move(command)), name_(std::move(name)) {}

  std::unique_ptr<ReadStream> open(std::uint64_t /*begin*/, std::uint64_t /*end*/,
                                   const std::stop_token& stop) const override {
    return std::make_unique<CommandRun>(command_, name_, stop);
  }

 private:
  std::string command_;
  std::string name_;
};

}  // namespace

std::shared_ptr<const RemoteFile> command_output(std::string typed, const std::string& shown,
                                                 std::string private_name) {
  return std::make_shared<CommandRemote>(
      std::move(typed.erase(0, command_prefix.size())), shown,
      RemoteFile::Facts{.private_name = std::move(private_name), .shown_name = shown});
}

}  // namespace stoker::detail
