#include <algorithm>
#include <cstdlib>

#include <fusedstep/kernels/core/simd.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/fleet/fleet_report.hpp>
#include <fusedstep/results/fleet/host_list.hpp>
#include <fusedstep/results/planted.hpp>
#include <fusedstep/suite/accept/accept.hpp>
#include <fusedstep/suite/accept/floors.hpp>
#include <fusedstep/suite/accept/probe_runners.hpp>
#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/job/context.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;

/// Returns the notice of a planted fault as a first paragraph, since scripts read the last lines.
std::string planted_first(const results::Report& report) {
  const std::string notice = results::planted_notice(report);
  return notice.empty() ? "" : notice.substr(1) + '\n';
}

/// Runs a `FleetCheck`, and keeps its report up to date.
class AcceptCommand {
 public:
  /// Throws `std::invalid_argument` for bad options.
  AcceptCommand(std::vector<std::string> hosts, const AcceptOptions& options, const JobOptions& job,
                const RunOptions& run, const std::vector<std::string>& command)
      : request{.job = job,
                .model = options.model,
                .bytes = options.bytes,
                .samples = run.timing.samples,
                .slowdown = run.slowdown.share},
        hosts_(std::move(hosts)),
        out_(run.out, run.keep_earlier_out) {
    const Job dry_run = Job::dry_run(alone_, job);
    unit_cases(planned_job(job), options.model);
    detail::select_backend(job.tuning.simd);
    if (const std::string& slow = run.slowdown.where; !slow.empty()) {
      planted.slow_host = std::ranges::find(hosts_, slow) - hosts_.begin();
      if (planted.slow_host == std::ssize(hosts_))
        bad_input("--plant-in: there is no host {}", slow);
    }
    check_options_.rounds = mpi_library().empty() ? 0 : options.rounds;
    check_options_.duration = options.duration;
    results::AcceptanceCriteria& criteria = check_options_.criteria;
    criteria.tolerance = options.tolerance.value_or(criteria.tolerance);
    criteria.needs_links = options.rounds != 0;
    if (!options.floors.empty()) criteria.floors = read_floors(options.floors);

    json::object floors;
    for (const auto& [part, metrics] : criteria.floors)
      floors[part] = json::object(metrics.begin(), metrics.end());
    report_.context = describe_context(dry_run, command);
    report_.context["accept"] = {{"model", options.model},
                                 {"bytes", options.bytes},
                                 {"duration", options.duration},
                                 {"tolerance", criteria.tolerance},
                                 {"floors", floors}};
  }

  ExitCode run(ProbeRunner& runner) {
    if (mpi_library().empty() && hosts_.size() > 1 && check_options_.criteria.needs_links)
      alone_.print_from_root(
          "this build has no MPI, so the links cannot pass; --rounds 0 leaves them out");
    check_options_.on_step = [&](const std::string& step) { alone_.print_from_root(step); };
    check_options_.on_update = [&] {
      if (!results::is_stream(out_.path())) save();
    };
    report_.complete = fleet_check_.emplace(hosts_, check_options_).run(runner);
    save();
    for (const auto& warning : report_.context["warnings"].as_object())
      alone_.print_from_root("warning: " + results::plain_text(warning.value()));
    alone_.print_from_root("wrote " + out_.path());
    if (!report_.complete) alone_.print_from_root("stopped by a signal, so not all was checked");
    (out_.path() == results::standard_output ? results::print_to_stderr : results::print)(
        planted_first(report_) +
        format_fleet(fleet_check_->measurements(), fleet_check_->assessment()));
    return exit_code(fleet_check_->assessment());
  }

  ProbeRequest request;
  PlantedFaults planted;

 private:
  /// A fault that was found takes precedence over a missing measurement.
  ExitCode exit_code(const results::FleetAssessment& assessment) const {
    if (assessment.worst() == results::Health::wrong) return ExitCode::wrong;
    if (assessment.worst() == results::Health::silent) return ExitCode::failure;
    if (assessment.worst() == results::Health::slow) return ExitCode::regression;
    if (!report_.complete) return ExitCode::stopped;
    return std::ranges::any_of(assessment.hosts, &results::HostAssessment::is_unchecked)
               ? ExitCode::failure
               : ExitCode::ok;
  }

  /// Fills the report's context. Its `ranks` are the sockets and GPUs, and its `machine` is the
  /// first host that answered.
  void describe_units() {
    json::array ranks;
    json::object warnings = report_.context["warnings"].as_object();
    for (const auto& [key, context] : fleet_check_->contexts()) {
      if (ranks.empty()) report_.context["machine"] = context.at("machine");
      json::object rank = context.at("ranks").at(0).as_object();
      rank["rank"] = ranks.size();
      rank["host"] = hosts_[key.first];
      rank["unit"] = key.second;
      ranks.emplace_back(std::move(rank));
      for (const auto& warning : context.at("warnings").as_object())
        warnings.emplace(warning.key(), warning.value());
    }
    if (!ranks.empty()) report_.context["ranks"] = std::move(ranks);
    report_.context["warnings"] = std::move(warnings);
  }

  void save() {
    describe_units();
    fill_fleet_report(fleet_check_->measurements(), fleet_check_->assessment(), report_);
    out_.write(results::format_json(to_json(report_)));
  }

  Ranks alone_{Ranks::Alone{}};
  std::vector<std::string> hosts_;
  results::OutputFile out_;
  FleetCheckOptions check_options_;
  std::optional<FleetCheck> fleet_check_;
  results::Report report_;
};

/// Runs `accept` under mpirun or srun: rank 0 directs the check, and the other ranks serve its
/// requests.
ExitCode accept_within_job(const Ranks& ranks, const AcceptOptions& options, const JobOptions& job,
                           const RunOptions& run, const std::vector<std::string>& command) {
  const RankLayout layout(ranks);
  std::optional<AcceptCommand> acceptance;
  ranks.on_root([&] {
    if (!options.hosts.empty() || options.launcher != "auto")
      bad_input(
          "--hosts and --launcher are for accept to launch by itself; start it without mpirun or "
          "srun");
    if (job.faulty_rank >= ranks.size())
      bad_input("--plant-fault: the last rank of this job is {}", ranks.size() - 1);
    acceptance.emplace(layout.hosts, options, job, run, command);
    if (job.faulty_rank) acceptance->planted.faulty_host = layout.host_of[*job.faulty_rank];
  });
  catch_stop_signals(true);
  if (!ranks.is_root())
    return serve_probe_requests(layout, job.timeout == 0 ? 0 : options.duration + 3 * job.timeout);
  const std::unique_ptr<InJobProbeRunner> runner =
      make_in_job_runner(layout, acceptance->request, acceptance->planted);
  const ExitCode code = acceptance->run(*runner);
  if (!runner->shut_down(code)) ranks.abort_all(code);
  return code;
}

std::vector<std::string> hosts_of(const AcceptOptions& options) {
  if (!options.hosts.empty()) return results::expand_hosts(options.hosts, "--hosts");
  const char* const granted = std::getenv("SLURM_JOB_NODELIST");
  if (granted == nullptr || *granted == '\0') return {};
  return results::expand_hosts(granted, "SLURM_JOB_NODELIST");
}

}  // namespace

ExitCode accept_fleet(const Ranks& ranks, const AcceptOptions& options, const JobOptions& job,
                      const RunOptions& run, const std::vector<std::string>& command) {
  if (ranks.were_launched()) return accept_within_job(ranks, options, job, run, command);
  std::vector<std::string> hosts = hosts_of(options);
  const bool stays_here = hosts.empty() || hosts == std::vector{host_name()};
  const Launcher launcher(stays_here && options.launcher == "auto" ? "none" : options.launcher);
  if (hosts.empty()) hosts = {host_name()};
  if (launcher.is_none() && !stays_here)
    bad_input("reaching {} takes a --launcher, such as srun or mpirun",
              results::format_hosts(hosts));
  launcher.require_found();
  if (job.faulty_rank >= std::ssize(hosts))
    bad_input("--plant-fault: the last host of this fleet is number {}", hosts.size() - 1);
  AcceptCommand acceptance(hosts, options, job, run, command);
  acceptance.planted.faulty_host = job.faulty_rank;
  allow_oversubscription();
  catch_stop_signals(true);
  return acceptance.run(
      *make_launching_runner(hosts, launcher, acceptance.request, acceptance.planted));
}

}  // namespace fusedstep::suite
