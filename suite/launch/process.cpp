#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <list>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/runtime.hpp>
#include <fusedstep/suite/launch/process.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

/// A file without a name, for what a process writes.
class OutputFile {
 public:
  OutputFile() : file_(open("/tmp", O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600)) {
    if (file_ < 0) file_ = memfd_create("fusedstep", MFD_CLOEXEC);
    if (file_ < 0)
      throw std::system_error(errno, std::generic_category(), "cannot keep a launch's output");
  }
  ~OutputFile() { close(file_); }
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  int file() const { return file_; }
  std::string text() const {
    std::string all(std::clamp<off_t>(lseek(file_, 0, SEEK_END), 0, 1 << 20), '\0');
    all.resize(std::max<ssize_t>(pread(file_, all.data(), all.size(), 0), 0));
    return all;
  }

 private:
  int file_;
};

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

std::vector<std::string> environment_of(const Command& command) {
  std::vector<std::string> all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!command.environment.contains(text.substr(0, text.find('=')))) all.push_back(text);
  }
  for (const auto& [name, value] : command.environment)
    all.push_back(fmt::format("{}={}", name, value));
  return all;
}

class Child {
 public:
  explicit Child(Command command) {
    std::vector<std::string> environment = environment_of(command);
    const std::vector<char*> arguments = pointers_to(command.words);
    const std::vector<char*> variables = pointers_to(environment);
    // OpenMP may have pinned this thread, and the child would inherit that.
    const std::set<int> cpus = command.cpus.empty() ? allowed_cpus() : command.cpus;
    const pid_t parent = getpid();
    id_ = fork();
    if (id_ < 0)
      throw std::system_error(errno, std::generic_category(), "cannot start " + command.words[0]);
    if (id_ == 0) become(arguments, variables, cpus, parent);
    setpgid(id_, id_);
  }
  /// One that is stuck in the kernel is left behind.
  ~Child() {
    signal(SIGKILL);
    waitpid(id_, nullptr, WNOHANG);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  void signal(int number) const { kill(-id_, number); }

  /// Leaves the process unreaped, so that its group's number cannot go to another.
  bool has_ended() {
    if (info_.si_pid == 0) waitid(P_PID, id_, &info_, WEXITED | WNOHANG | WNOWAIT);
    return info_.si_pid != 0;
  }

  ProcessEnd end(bool gave_up) {
    using Way = ProcessEnd::Way;
    Way way = Way::timed_out;
    if (has_ended()) way = info_.si_code == CLD_EXITED ? Way::exited : Way::killed;
    // A job's signal reaches the launch too, which then has not failed by itself.
    if (gave_up && (way != Way::exited || info_.si_status != 0)) way = Way::stopped;
    return {way, info_.si_status, output_.text(), errors_.text()};
  }

 private:
  [[noreturn]] void become(const std::vector<char*>& arguments, const std::vector<char*>& variables,
                           const std::set<int>& cpus, pid_t parent) const {
    constexpr int cannot_start = 127;
    for (const int number : {SIGPIPE, SIGXFSZ, SIGTERM})
      static_cast<void>(std::signal(number, SIG_DFL));
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    bind_this_thread(cpus);
    if (getppid() == parent && dup2(output_.file(), STDOUT_FILENO) >= 0 &&
        dup2(errors_.file(), STDERR_FILENO) >= 0 &&
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0) {
      execvpe(arguments[0], arguments.data(), variables.data());
      std::perror(arguments[0]);
    }
    _exit(cannot_start);
  }

  OutputFile output_, errors_;
  pid_t id_ = 0;
  siginfo_t info_{};
};

/// Returns whether it was `give_up` that ended the wait.
bool await_ends(std::list<Child>& children, double seconds, const std::function<bool()>& give_up) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (!std::ranges::all_of(children, &Child::has_ended) &&
         (seconds == 0 || std::chrono::steady_clock::now() < end)) {
    if (give_up()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return give_up();
}

void allow_many_files() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

std::string ProcessEnd::complaint() const {
  constexpr std::size_t longest = 400;
  const std::string text = errors + '\n' + output;
  std::string others;
  for (const std::string_view whole : split(text, "\n")) {
    const std::string_view line = trimmed(whole);
    if (const std::size_t at = line.find(own_error); at != std::string::npos)
      return std::string(line.substr(at, 4 * longest));
    const bool is_ours = line.starts_with("fusedstep") || line.starts_with("[1/1]");
    if (!is_ours && line.find_first_not_of('-') != std::string::npos && others.size() < longest)
      others.append(others.empty() ? "" : " ").append(line);
  }
  return others.substr(0, longest);
}

std::string ProcessEnd::explain(double timeout, std::string_view otherwise) const {
  const std::string said = complaint();
  if (said.starts_with(own_error)) return said.substr(own_error.size());
  if (way == Way::timed_out) return fmt::format("timed out after {:g} s", timeout);
  std::string how(otherwise);
  if (number != 0) {
    how = fmt::format("the launch {} {}",
                      way == Way::killed ? "was killed by signal" : "ended with exit code", number);
  }
  return said.empty() ? how : fmt::format("{}: {}", how, said);
}

std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::vector<ProcessEnd> run_processes(const std::vector<Command>& commands, double timeout,
                                      const std::function<bool()>& give_up) {
  // If it were ignored, as a parent may leave it, no exit code would be kept.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  if (commands.size() > 100) allow_many_files();
  std::list<Child> children;
  for (const Command& command : commands) children.emplace_back(command);
  const bool gave_up = await_ends(children, timeout, give_up);
  std::vector<ProcessEnd> ends;
  for (Child& child : children) ends.push_back(child.end(gave_up));
  for (const auto& [number, seconds_to_tidy_up] : {std::pair{SIGTERM, 10}, {SIGKILL, 1}}) {
    for (const Child& child : children) {
      child.signal(number);
      child.signal(SIGCONT);
    }
    await_ends(children, seconds_to_tidy_up, [] { return false; });
  }
  return ends;
}

}  // namespace fusedstep::suite
