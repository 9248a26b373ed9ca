#include <ctime>
#include <filesystem>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/job/failure.hpp>
#include <fusedstep/suite/sweep/launch.hpp>

namespace fusedstep::suite {
namespace {

namespace fs = std::filesystem;

std::optional<results::Report> report_in(const std::string& path) {
  try {
    results::Report report = results::read_report(path);
    if (report.cases.size() == 1) return report;
  } catch (const std::invalid_argument&) {
    return std::nullopt;  // The launch's own output says why.
  }
  return std::nullopt;
}

/// Returns whether the path still leads to this open file.
bool still_names(const fs::path& path, const checkpoint::FileDescriptor& file) {
  struct stat named{};
  struct stat opened{};
  return stat(path.c_str(), &named) == 0 && fstat(file.get(), &opened) == 0 &&
         named.st_ino == opened.st_ino;
}

}  // namespace

LaunchFolder::LaunchFolder(const std::string& out) {
  const fs::path report = fs::weakly_canonical(
      fs::absolute(results::is_stream(out) ? fmt::format("fusedstep-{}", getpid()) : out));
  const fs::path path =
      report.parent_path() / fmt::format(".{:.200}.launches", report.filename().string());
  // The sweep's report may be private, so only the owner may read those of its launches.
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    results::bad_input("cannot make {}: {}", path.string(), std::generic_category().message(errno));
  lock_.emplace(path / "lock", O_RDWR | O_CREAT);
  // Where a file system has no locks, the sweep goes on without one. A sweep that has just ended
  // may have removed the file, whose lock then guards nothing.
  if (lock_->try_lock() == checkpoint::FileDescriptor::Locking::busy ||
      !still_names(path / "lock", *lock_))
    results::bad_input("another sweep is writing {}; give each its own --out", out);
  folder_.emplace(path);
}

LaunchFolder::~LaunchFolder() {
  const std::string path = folder_->path();
  folder_.reset();
  lock_.reset();
  rmdir(path.c_str());  // NFS keeps a removed file in its folder for as long as it is open.
}

std::string LaunchFolder::fresh_name() {
  ++launches_;
  return fmt::format("{}/{}-{}-{}", folder_->path(), std::time(nullptr), getpid(), launches_);
}

std::optional<Launched> launch_case(const Launcher& launcher, Command command, LaunchFolder& folder,
                                    double timeout) {
  using results::Status;
  const results::ScratchPath out(folder.fresh_name() + ".json");
  command.words.push_back("--out=" + out.path());
  const ProcessResult end = run_processes({command}, timeout)[0];
  std::optional<results::Report> report = report_in(out.path());
  const auto reported = [&](Status status) { return report && report->cases[0].status == status; };

  if (end.termination == ProcessResult::Termination::stopped && !reported(Status::wrong))
    return std::nullopt;
  // A run whose one case is skipped has checked nothing, and says so by its exit code.
  const bool ended_as_skipped = end.termination == ProcessResult::Termination::exited &&
                                end.number == static_cast<int>(ExitCode::failure);
  if (reported(Status::wrong) || reported(Status::failed) || (report && end.succeeded()) ||
      (reported(Status::skipped) && ended_as_skipped))
    return Launched{std::move(report->cases[0]), std::move(report->context)};
  const std::string reason = launcher.explain(
      end, timeout, "the launch left no report; the folder of --out must be shared with its nodes");
  return Launched{{.id = "", .params = {}, .status = Status::failed, .reason = reason}};
}

}  // namespace fusedstep::suite
