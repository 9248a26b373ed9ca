// The only file that includes Boost.Process, which is slow to compile.
#define BOOST_PROCESS_USE_STD_FS

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <list>
#include <system_error>
#include <thread>

#include <boost/process/child.hpp>
#include <boost/process/env.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/search_path.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/runtime.hpp>
#include <fusedstep/suite/launch/process.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

/// An unnamed temporary file that captures a process's output.
class CapturedOutput {
 public:
  CapturedOutput() : file_(open("/tmp", O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600)) {
    if (file_ < 0) file_ = memfd_create("fusedstep", MFD_CLOEXEC);
    if (file_ < 0)
      throw std::system_error(errno, std::generic_category(), "cannot keep a launch's output");
  }
  ~CapturedOutput() { close(file_); }
  CapturedOutput(const CapturedOutput&) = delete;
  CapturedOutput& operator=(const CapturedOutput&) = delete;

  int file() const { return file_; }
  std::string text() const {
    std::string all(std::clamp<off_t>(lseek(file_, 0, SEEK_END), 0, 1 << 20), '\0');
    all.resize(std::max<ssize_t>(pread(file_, all.data(), all.size(), 0), 0));
    return all;
  }

 private:
  int file_;
};

/// A child process in its own process group, so that a signal also reaches the processes that it
/// starts.
class Child {
 public:
  explicit Child(const Command& command) {
    namespace bp = boost::process;
    bp::environment environment = boost::this_process::environment();
    for (const std::string& name : command.unset) environment.erase(name);
    for (const auto& [name, value] : command.environment) environment[name] = value;
    // OpenMP may have pinned this thread, and the child would inherit that.
    const std::set<int> cpus = command.cpus.empty() ? allowed_cpus() : command.cpus;
    const auto before_exec = [&, parent = getpid()](auto& /*executor*/) {
      for (const int number : {SIGPIPE, SIGXFSZ, SIGTERM})
        static_cast<void>(std::signal(number, SIG_DFL));
      setpgid(0, 0);
      prctl(PR_SET_PDEATHSIG, SIGTERM);
      bind_this_thread(cpus);
      if (getppid() != parent || dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0)
        _exit(cannot_start);
    };
    const std::string& name = command.words[0];
    const std::string program = find_program(name);
    try {
      process_ = bp::child(std::filesystem::path(program.empty() ? name : program),
                           std::vector(command.words.begin() + 1, command.words.end()), environment,
                           bp::posix::fd.bind(STDOUT_FILENO, output_.file()),
                           bp::posix::fd.bind(STDERR_FILENO, errors_.file()),
                           bp::extend::on_exec_setup(before_exec));
    } catch (const bp::process_error& error) {
      start_failure_ = fmt::format("cannot start {}: {}", name, error.code().message());
    }
    process_.detach();  // A process that is stuck in the kernel must not be waited for.
  }
  ~Child() { signal(SIGKILL); }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  void signal(int number) const {
    if (process_.valid() && !has_ended_) kill(-process_.id(), number);
  }

  /// Whether the process has ended. The rest of its group is then killed at once, before the
  /// group's id can be reused.
  bool has_ended() {
    if (std::error_code gone; !has_ended_ && !process_.running(gone)) {
      signal(SIGKILL);
      has_ended_ = true;
    }
    return has_ended_;
  }

  /// Returns how the process ended, or `timed_out` if it still runs. The output is left empty,
  /// since the process may still add to it.
  ProcessResult end(bool was_stopped) {
    using Termination = ProcessResult::Termination;
    ProcessResult found{Termination::timed_out};
    if (!start_failure_.empty()) {
      found = {Termination::exited, cannot_start};
    } else if (has_ended()) {
      const int status = process_.native_exit_code();
      found = {WIFEXITED(status) ? Termination::exited : Termination::killed, process_.exit_code()};
    }
    // A signal to the job reaches this process too, which must not count as its failure.
    if (was_stopped && !found.succeeded()) found.termination = Termination::stopped;
    return found;
  }

  std::string output() const { return output_.text(); }
  std::string errors() const { return start_failure_ + errors_.text(); }

 private:
  static constexpr int cannot_start = 127;

  CapturedOutput output_, errors_;
  boost::process::child process_;
  std::string start_failure_;
  bool has_ended_ = false;
};

/// Waits until all children have ended, for at most `seconds` unless that is 0. Returns true if
/// `should_stop` does.
bool wait_for_all(std::list<Child>& children, double seconds,
                  const std::function<bool()>& should_stop) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (!std::ranges::all_of(children, &Child::has_ended) &&
         (seconds == 0 || std::chrono::steady_clock::now() < end)) {
    if (should_stop()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return should_stop();
}

void allow_many_files() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

std::string ProcessResult::error_message() const {
  constexpr std::size_t longest = 400;
  const std::string text = errors + '\n' + output;
  std::string others;
  for (const std::string_view whole : split(text, "\n")) {
    const std::string_view line = trimmed(whole);
    if (const std::size_t at = line.find(error_prefix); at != std::string::npos)
      return std::string(line.substr(at, 4 * longest));
    const bool is_ours = line.starts_with("fusedstep") || line.starts_with("[1/1]");
    if (!is_ours && line.find_first_not_of('-') != std::string::npos && others.size() < longest)
      others.append(others.empty() ? "" : " ").append(line);
  }
  return others.substr(0, longest);
}

std::string ProcessResult::explain(double timeout, std::string_view otherwise) const {
  const std::string said = error_message();
  if (said.starts_with(error_prefix)) return said.substr(error_prefix.size());
  if (termination == Termination::timed_out) return fmt::format("timed out after {:g} s", timeout);
  std::string how(otherwise);
  if (number != 0) {
    how = fmt::format(
        "the launch {} {}",
        termination == Termination::killed ? "was killed by signal" : "ended with exit code",
        number);
  }
  return said.empty() ? how : fmt::format("{}: {}", how, said);
}

std::string find_program(const std::string& name) {
  if (name.find('/') == std::string::npos) return boost::process::search_path(name);
  std::error_code absent;
  return std::filesystem::is_regular_file(name, absent) && access(name.c_str(), X_OK) == 0 ? name
                                                                                           : "";
}

std::string own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::vector<ProcessResult> run_processes(const std::vector<Command>& commands, double timeout,
                                         const std::function<bool()>& should_stop) {
  // A parent may leave SIGCHLD ignored, and the children's exit codes would then be lost.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  if (commands.size() > 100) allow_many_files();
  std::list<Child> children;
  for (const Command& command : commands) children.emplace_back(command);
  const bool was_stopped = wait_for_all(children, timeout, should_stop);
  std::vector<ProcessResult> ends;
  for (Child& child : children) ends.push_back(child.end(was_stopped));
  for (const auto& [number, seconds_to_tidy_up] : {std::pair{SIGTERM, 10}, {SIGKILL, 1}}) {
    for (const Child& child : children) {
      child.signal(number);
      child.signal(SIGCONT);
    }
    wait_for_all(children, seconds_to_tidy_up, [] { return false; });
  }
  auto end = ends.begin();
  for (const Child& child : children) {
    end->output = child.output();
    end->errors = child.errors();
    ++end;
  }
  return ends;
}

}  // namespace fusedstep::suite
