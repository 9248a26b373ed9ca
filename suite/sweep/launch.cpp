#include <ctime>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/job/failure.hpp>
#include <fusedstep/suite/launch/process.hpp>
#include <fusedstep/suite/sweep/launch.hpp>

namespace fusedstep::suite {
namespace {

namespace fs = std::filesystem;

std::optional<results::Report> report_in(const std::string& path) {
  try {
    results::Report report = results::read_report(path);
    if (report.cases.size() == 1) return report;
  } catch (const std::invalid_argument&) {
    return std::nullopt;  // Its output has the cause.
  }
  return std::nullopt;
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
  const std::string out = folder.fresh_name() + ".json";
  command.push_back("--out=" + out);
  const ProcessEnd end = run_processes({{std::move(command)}}, timeout)[0];
  if (end.way == ProcessEnd::Way::stopped) return std::nullopt;
  std::optional<results::Report> report = report_in(out);
  std::error_code absent;
  fs::remove(out, absent);

  const bool exited = end.way == ProcessEnd::Way::exited;
  if (report && ((exited && end.number == 0) || report->cases[0].status != results::Status::ok))
    return Launched{std::move(report->cases[0]), std::move(report->context)};
  const std::string reason = end.explain(
      timeout, "the launch left no report; the folder of --out must be shared with its nodes");
  return Launched{.result = {"", {}, results::Status::failed, reason},
                  .was_refused = exited && end.number == static_cast<int>(ExitCode::bad_input) &&
                                 end.complaint().starts_with(own_error)};
}

}  // namespace fusedstep::suite
