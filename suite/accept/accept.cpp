#include <algorithm>
#include <cstdlib>

#include <fusedstep/kernels/core/simd.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/fleet/fleet_report.hpp>
#include <fusedstep/results/fleet/host_list.hpp>
#include <fusedstep/suite/accept/accept.hpp>
#include <fusedstep/suite/accept/floors.hpp>
#include <fusedstep/suite/accept/probers.hpp>
#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/job/context.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;

class Acceptance {
 public:
  /// Refuses bad input.
  Acceptance(std::vector<std::string> hosts, const AcceptOptions& options, const JobOptions& job,
             const RunOptions& run, const std::vector<std::string>& command)
      : order{job, options.model, options.bytes, run.timing.samples, run.slowdown.share},
        hosts_(std::move(hosts)),
        out_(run.out) {
    const Job dry_run = Job::dry_run(alone_, job);
    unit_cases(dry_run, options.model);
    detail::select_backend(job.tuning.simd);
    if (const std::string& slow = run.slowdown.where; !slow.empty()) {
      planted.slow_host = std::ranges::find(hosts_, slow) - hosts_.begin();
      if (planted.slow_host == std::ssize(hosts_))
        bad_input("--plant-in: there is no host {}", slow);
    }
    plan_.rounds = mpi_library().empty() ? 0 : options.rounds;
    plan_.duration = options.duration;
    results::Standards& standards = plan_.standards;
    standards.tolerance = options.tolerance.value_or(standards.tolerance);
    standards.needs_links = options.rounds != 0;
    if (!options.floors.empty()) standards.floors = read_floors(options.floors);

    json::object floors;
    for (const auto& [part, figures] : standards.floors)
      floors[part] = json::object(figures.begin(), figures.end());
    report_.context = describe_context(dry_run, command);
    report_.context["accept"] = {{"model", options.model},
                                 {"bytes", options.bytes},
                                 {"duration", options.duration},
                                 {"tolerance", standards.tolerance},
                                 {"floors", floors}};
  }

  ExitCode run(Prober& prober) {
    if (mpi_library().empty() && hosts_.size() > 1 && plan_.standards.needs_links)
      alone_.tell("this build has no MPI, so the links cannot pass; --rounds 0 leaves them out");
    plan_.announce = [&](const std::string& step) { alone_.tell(step); };
    plan_.keep = [&] {
      if (!results::is_stream(out_)) save();
    };
    report_.complete = examination_.emplace(hosts_, plan_).run(prober);
    save();
    for (const auto& warning : report_.context["warnings"].as_object())
      alone_.tell("warning: " + results::plain_text(warning.value()));
    alone_.tell("wrote " + out_);
    if (!report_.complete) alone_.tell("stopped by a signal, so not all was checked");
    (out_ == results::standard_output ? results::print_aside : results::print)(
        format_fleet(examination_->ledger(), examination_->verdict()));
    return exit_code(examination_->verdict());
  }

  ProbeOrder order;
  Planted planted;

 private:
  /// A fault that was found counts before what was not measured.
  ExitCode exit_code(const results::FleetVerdict& verdict) const {
    if (verdict.worst() == results::Health::wrong) return ExitCode::wrong;
    if (verdict.worst() == results::Health::silent) return ExitCode::failure;
    if (verdict.worst() == results::Health::slow) return ExitCode::regression;
    if (!report_.complete) return ExitCode::stopped;
    return std::ranges::any_of(verdict.hosts, &results::HostAssessment::is_unchecked)
               ? ExitCode::failure
               : ExitCode::ok;
  }

  /// The report's ranks are the sockets and GPUs, and its machine is the first that has answered.
  void describe_units() {
    json::array ranks;
    json::object warnings = report_.context["warnings"].as_object();
    for (const auto& [key, context] : examination_->contexts()) {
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
    fill_fleet_report(examination_->ledger(), examination_->verdict(), report_);
    results::write_file(out_, results::format_json(to_json(report_)));
  }

  Ranks alone_{Ranks::Alone{}};
  std::vector<std::string> hosts_;
  std::string out_;
  ExaminationOptions plan_;
  std::optional<Examination> examination_;
  results::Report report_;
};

ExitCode accept_within_job(const Ranks& ranks, const AcceptOptions& options, const JobOptions& job,
                           const RunOptions& run, const std::vector<std::string>& command) {
  const Roster roster(ranks);
  std::optional<Acceptance> acceptance;
  ranks.on_root([&] {
    if (!options.hosts.empty() || options.launcher != "auto")
      bad_input(
          "--hosts and --launcher are for accept to launch by itself; start it without mpirun or "
          "srun");
    if (job.faulty_rank >= ranks.size())
      bad_input("--plant-fault: the last rank of this job is {}", ranks.size() - 1);
    acceptance.emplace(roster.hosts, options, job, run, command);
    if (job.faulty_rank) acceptance->planted.faulty_host = roster.host_of[*job.faulty_rank];
  });
  catch_stop_signals(true);
  if (!ranks.is_root())
    return obey(roster, job.timeout == 0 ? 0 : options.duration + 3 * job.timeout);
  const std::unique_ptr<JobProber> prober =
      job_prober(roster, acceptance->order, acceptance->planted);
  const ExitCode code = acceptance->run(*prober);
  if (!prober->dismiss(code)) ranks.end_all(code);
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
  Acceptance acceptance(hosts, options, job, run, command);
  acceptance.planted.faulty_host = job.faulty_rank;
  allow_oversubscription();
  catch_stop_signals(true);
  return acceptance.run(*launching_prober(hosts, launcher, acceptance.order, acceptance.planted));
}

}  // namespace fusedstep::suite
