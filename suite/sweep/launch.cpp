#include <ctime>
#include <fstream>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/job/failure.hpp>
#include <fusedstep/suite/sweep/launch.hpp>
#include <fusedstep/suite/sweep/process.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view own_error = "fusedstep: error: ";

/// The program's own error, or else the first of what others have said.
std::string complaint_in(const std::string& log) {
  constexpr std::size_t longest = 400;
  constexpr std::size_t most_read = 1 << 20;
  std::string text(most_read, '\0');
  std::string others;
  text.resize(std::ifstream(log).read(text.data(), most_read).gcount());
  for (const std::string_view whole : split(text, "\n")) {
    const std::string_view line = trimmed(whole);
    if (const std::size_t at = line.find(own_error); at != std::string::npos)
      return std::string(line.substr(at, 4 * longest));
    const bool is_ours = line.starts_with("fusedstep: ") || line.starts_with("[1/1]");
    if (!is_ours && line.find_first_not_of('-') != std::string::npos && others.size() < longest)
      others.append(others.empty() ? "" : " ").append(line);
  }
  return others.substr(0, longest);
}

std::optional<results::Report> report_in(const std::string& path) {
  try {
    results::Report report = results::read_report(path);
    if (report.cases.size() == 1) return report;
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): the log has the cause
  }
  return std::nullopt;
}

std::string describe_end(const ProcessEnd& end, double timeout) {
  if (end.way == ProcessEnd::Way::timed_out) return fmt::format("timed out after {} s", timeout);
  if (end.way == ProcessEnd::Way::killed)
    return fmt::format("the launch was killed by signal {}", end.number);
  if (end.number != 0) return fmt::format("the launch ended with exit code {}", end.number);
  return "the launch left no report; the folder of --out must be shared with its nodes";
}

}  // namespace

LaunchFolder::LaunchFolder(const std::string& out) {
  const fs::path report =
      fs::absolute(results::is_stream(out) ? fmt::format("fusedstep-{}", getpid()) : out);
  path_ = report.parent_path() / fmt::format(".{:.200}.launches", report.filename().string());
  std::error_code error;
  fs::create_directory(path_, error);
  if (error) results::bad_input("cannot make {}: {}", path_.string(), error.message());
  lock_ = open((path_ / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  // Where a file system has no locks, the sweep goes on without one.
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    results::bad_input("another sweep is writing {}; give each its own --out", out);
  }
}

LaunchFolder::~LaunchFolder() {
  close(lock_);
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string LaunchFolder::fresh_name() {
  ++launches_;
  return path_ / fmt::format("{}-{}-{}", std::time(nullptr), getpid(), launches_);
}

std::optional<Launched> launch_case(std::vector<std::string> command, LaunchFolder& folder,
                                    double timeout) {
  const std::string name = folder.fresh_name();
  const std::string out = name + ".json";
  const std::string log = name + ".log";
  command.push_back("--out=" + out);
  const ProcessEnd end = run_process(command, log, timeout);
  if (end.way == ProcessEnd::Way::stopped) return std::nullopt;
  std::optional<results::Report> report = report_in(out);
  const std::string complaint = complaint_in(log);
  std::error_code absent;
  for (const std::string& file : {out, log}) fs::remove(file, absent);

  const bool exited = end.way == ProcessEnd::Way::exited;
  if (report && ((exited && end.number == 0) || report->cases[0].status != results::Status::ok))
    return Launched{std::move(report->cases[0]), std::move(report->context)};
  Launched failed{{.id = "",
                   .params = {},
                   .status = results::Status::failed,
                   .reason = describe_end(end, timeout)}};
  if (complaint.starts_with(own_error)) {
    failed.result.reason = complaint.substr(own_error.size());
    failed.was_refused = exited && end.number == static_cast<int>(ExitCode::bad_input);
  } else if (!complaint.empty() && end.way != ProcessEnd::Way::timed_out) {
    failed.result.reason += ": " + complaint;
  }
  return failed;
}

}  // namespace fusedstep::suite
