#include <algorithm>
#include <array>
#include <cstdlib>

#include <unistd.h>

#include <fusedstep/comm/fail_all.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/scratch.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/suite/job/ranks.hpp>

#ifdef FUSEDSTEP_HAS_MPI
#include <fusedstep/comm/mpi_transport.hpp>
#endif

namespace fusedstep::suite {
namespace {

/// Has all ranks throw a `SharedFailure` with the exit code of the first failure.
constexpr detail::FailurePolicy exit_code_policy{
    .describe =
        [](const std::exception& error) {
          const SharedFailure failure = classify(error);
          return detail::RankFailure{.kind = static_cast<int>(failure.code()),
                                     .message = std::string(failure.what()).substr(0, 2000)};
        },
    .raise =
        [](const detail::RankFailure& first, const std::exception_ptr& /*own*/) {
          throw SharedFailure(static_cast<ExitCode>(first.kind), first.located_message());
        }};

/// Returns whether a launcher started this process. Without one, MPI is not started at all, since
/// it would need a daemon of its own.
[[maybe_unused]] bool under_launcher() {
  constexpr std::array variables{
      "OMPI_COMM_WORLD_SIZE", "PMIX_RANK",   "PMI_RANK",   "PMI_FD", "PMI_PORT",
      "ALPS_APP_PE",          "PALS_RANKID", "MPIRUN_RANK"};
  return std::ranges::any_of(variables,
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

/// Returns how many processes the launcher says that it started, or 0 if none says.
long launched_processes() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) return std::strtol(value, nullptr, 10);
  }
  return 0;
}

}  // namespace

Ranks::Ranks(Alone /*tag*/)
    : transport_(single_process_transport()),
      watchdog_(std::make_unique<Watchdog>(0, 0, std::vector<int>())) {}

Ranks::Ranks() : Ranks(Alone{}) {
#ifdef FUSEDSTEP_HAS_MPI
  if (!under_launcher()) return;
  int provided = 0;
  if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS ||
      provided < MPI_THREAD_FUNNELED) {
    throw std::runtime_error("MPI did not start with MPI_THREAD_FUNNELED");
  }
  started_mpi_ = true;
  transport_ = mpi_transport(MPI_COMM_WORLD);
#endif
}

Ranks::~Ranks() {
  watchdog_->during("MPI_Finalize", [&] {
    transport_.reset();
#ifdef FUSEDSTEP_HAS_MPI
    if (started_mpi_) MPI_Finalize();
#endif
  });
}

void Ranks::connect(double timeout, bool always_stage) {
  if (size() == 1) return;
  timeout_ = timeout;
  always_stages_ = always_stage;

  // The watchdog gets the process id of each rank on this host, and 0 for the others.
  const std::vector<std::string> hosts = gather(host_name());
  std::vector<int> processes = detail::gather(*transport_, static_cast<int>(getpid()));
  for (int other = 0; other < size(); ++other)
    processes[other] *= hosts[other] == hosts[rank()] ? 1 : 0;
  watchdog_ = std::make_unique<Watchdog>(timeout, rank(), std::move(processes));
#ifdef FUSEDSTEP_HAS_MPI
  watchdog_->during("setting up the transport", [&] {
    transport_ =
        shared_window_transport(MPI_COMM_WORLD, {.timeout = timeout, .always_stage = always_stage});
  });
#endif
}

std::shared_ptr<Transport> Ranks::open_transport(const std::string& name,
                                                 std::int64_t pipeline_chunk,
                                                 bool always_stage) const {
  std::shared_ptr<Transport> opened = transport_;
  if ((name == "auto" && pipeline_chunk == 0 && always_stage == always_stages_) || size() == 1)
    return opened;
#ifdef FUSEDSTEP_HAS_MPI
  watchdog_->during("setting up the transport", [&] {
    const MpiOptions options{
        .timeout = timeout_, .always_stage = always_stage, .pipeline_chunk = pipeline_chunk};
    opened = name == "mpi"
                 ? mpi_transport(MPI_COMM_WORLD, options)
                 : shared_window_transport(MPI_COMM_WORLD, options, {.required = name == "shm"});
  });
#endif
  return opened;
}

void Ranks::run_or_fail_all(const std::function<void()>& local_work) const {
  detail::run_or_fail_all(*transport_, exit_code_policy, local_work);
}

void Ranks::on_root(const std::function<void()>& work) const {
  run_or_fail_all([&] {
    if (is_root()) work();
  });
}

std::vector<std::string> Ranks::gather(std::string_view mine) const {
  return detail::gather_text(*transport_, mine);
}

double Ranks::max(double mine) const { return std::ranges::max(detail::gather(*transport_, mine)); }

void Ranks::require_one_world() const {
  run_or_fail_all([&] {
    if (size() >= launched_processes()) return;
    results::bad_input("{} processes were launched, but {}: {}", launched_processes(),
                       size() == 1 ? "each is alone" : fmt::format("only {} form this job", size()),
                       mpi_library().empty()
                           ? "this build has no MPI"
                           : "use this MPI library's own launcher, or srun --mpi=pmix");
  });
}

void Ranks::print_from_root(std::string_view line) const {
  if (is_root()) results::print_to_stderr(fmt::format("fusedstep: {}\n", results::printable(line)));
}

ExitCode Ranks::report_and_abort(const std::exception& error) const {
  const SharedFailure failure = classify(error);
  const std::string where = size() > 1 ? fmt::format("rank {}: ", rank()) : "";
  results::print_to_stderr(
      fmt::format("fusedstep: error: {}{}\n", where, results::printable(failure.what())));
  abort_all(failure.code());
  return failure.code();
}

void Ranks::abort_all([[maybe_unused]] ExitCode code) const {
#ifdef FUSEDSTEP_HAS_MPI
  if (size() == 1) return;
  results::remove_scratch_paths();
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(code));
#endif
}

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unknown";
}

std::string mpi_library() {
#ifdef FUSEDSTEP_HAS_MPI
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  if (MPI_Get_library_version(text.data(), &length) != MPI_SUCCESS) return "unknown";
  const std::string whole = text.data();
  return whole.substr(0, whole.find_first_of(",\n"));
#else
  return "";
#endif
}

}  // namespace fusedstep::suite
