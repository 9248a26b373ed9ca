#include <chrono>
#include <csignal>
#include <cstdio>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fusedstep/suite/job/stop_signal.hpp>
#include <fusedstep/suite/sweep/process.hpp>

namespace fusedstep::suite {
namespace {

using Clock = std::chrono::steady_clock;

[[noreturn]] void become(const std::vector<char*>& arguments, int log, pid_t parent) {
  constexpr int cannot_start = 127;
  for (const int number : {SIGPIPE, SIGXFSZ, SIGTERM})
    static_cast<void>(std::signal(number, SIG_DFL));
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() == parent && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
      dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0) {
    execvp(arguments[0], arguments.data());
    std::perror(arguments[0]);
  }
  _exit(cannot_start);
}

/// Leaves the process unreaped, so that its group's number cannot go to another.
template <class GiveUp>
bool await_end(pid_t child, double seconds, const GiveUp& give_up) {
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  while ((seconds == 0 || Clock::now() < end) && !give_up()) {
    siginfo_t info{};
    if (waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0)
      return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

}  // namespace

ProcessEnd run_process(const std::vector<std::string>& words, const std::string& log,
                       double timeout) {
  std::vector<std::string> own = words;
  std::vector<char*> arguments(own.size() + 1);
  for (std::size_t i = 0; i < own.size(); ++i) arguments[i] = own[i].data();
  const int output = open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (output < 0) throw std::system_error(errno, std::generic_category(), "cannot write " + log);
  // If it were ignored, as a parent may leave it, no exit code would be kept.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) become(arguments, output, parent);
  const int error = errno;
  close(output);
  if (child < 0)
    throw std::system_error(error, std::generic_category(), "cannot start " + words[0]);
  setpgid(child, child);

  const bool ended = await_end(child, timeout, stop_was_signalled);
  if (!ended) {
    constexpr double seconds_to_tidy_up = 10;
    kill(-child, SIGTERM);
    kill(-child, SIGCONT);
    await_end(child, seconds_to_tidy_up, [] { return false; });
  }
  kill(-child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  if (ended && WIFEXITED(status) && WEXITSTATUS(status) == 0) return {ProcessEnd::Way::exited};
  // A job's signal reaches the launch too, which then has not failed by itself.
  if (stop_was_signalled()) return {ProcessEnd::Way::stopped};
  if (!ended) return {ProcessEnd::Way::timed_out};
  if (WIFSIGNALED(status)) return {ProcessEnd::Way::killed, WTERMSIG(status)};
  return {ProcessEnd::Way::exited, WEXITSTATUS(status)};
}

}  // namespace fusedstep::suite
