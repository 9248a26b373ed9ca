#include <algorithm>
#include <chrono>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/summary.hpp>
#include <fusedstep/suite/bench/progress.hpp>
#include <fusedstep/suite/bench/save_pacer.hpp>
#include <fusedstep/suite/cases/resume.hpp>
#include <fusedstep/suite/cases/runner.hpp>

namespace fusedstep::suite {
namespace {

using results::CaseResult;
using results::Status;

/// One operation, and then busy work for a share of the time that it took.
void run_slowly(const Job& job, Workload& workload, double share) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  workload.run();
  job.executor().fence();
  const auto end = start + (Clock::now() - start) * (1 + share);
  while (Clock::now() < end) {
  }
}

void time_workload(const Job& job, Workload& workload, const RunOptions& options,
                   CaseResult& result) {
  const std::map<std::string, TimedOp> companions = workload.companions();
  std::vector<TimedOp> contenders{{"case", [&] { workload.run(); }}};
  const PlantedSlowdown& slowdown = options.slowdown;
  if (slowdown.share > 0 &&
      (slowdown.where.empty() || results::without_home(slowdown.where) == result.id)) {
    contenders[0].run = [&] { run_slowly(job, workload, slowdown.share); };
    result.details["planted_slowdown"] = slowdown.share;
  }
  for (const auto& [role, companion] : companions) contenders.push_back(companion);
  const std::vector<std::vector<double>> samples = time_in_turns(job, contenders, options.timing);

  auto next = samples.begin();
  result.samples = *next++;
  const double seconds = results::median(result.samples);
  workload.add_figures(seconds, result);
  result.metrics["time"] = {seconds, "s", "lower"};
  for (const auto& [role, companion] : companions) {
    const double theirs = results::median(*next);
    result.companions[role] = {companion.name, *next++};
    result.metrics[role + "_time"] = {theirs, "s", "lower"};
    result.metrics[role == "limit" ? "limit_share" : "speedup"] = {theirs / seconds, "1", "higher"};
  }
}

/// Returns the fault, if the result is wrong.
std::string check_and_time(const Job& job, const Case& definition, const RunOptions& options,
                           CaseResult& result) {
  std::unique_ptr<Workload> workload = definition.allocate(job);
  if (options.checks == 0) workload->prepare();
  for (int check = 0; check < options.checks; ++check) {
    if (check > 0) {
      workload.reset();  // Before the next, so that there are never two.
      workload = definition.allocate(job);
    }
    const CheckResult checked = workload->check();
    result.details["wrong_values"] = checked.wrong_values;
    if (!checked.fault.empty()) return checked.fault;
    result.digest = checked.digest;
  }
  if (options.timing.samples > 0) time_workload(job, *workload, options, result);
  return "";
}

const char* doubt_about_times(const Job& job, const boost::json::object& warnings) {
  if (job.fleet().emulates)
    return "\nA GPU was emulated, so these times say nothing of a real one.\n";
  if (!job.fleet().sharing.empty())
    return "\nRanks shared a GPU, so these times are not to be trusted.\n";
  if (job.oversubscribed()) return "\nThreads shared CPUs, so these times are not to be trusted.\n";
  return warnings.empty() ? "" : "\nThese times are not to be trusted: see the warnings.\n";
}

/// Adds the advice, if that was asked for, and returns all that is to be printed.
std::string conclude(const Job& job, const RunOptions& options, results::Report& report) {
  if (options.advice) report.advice = results::advise(report, *options.advice);
  return results::format_report(report,
                                doubt_about_times(job, report.context.at("warnings").as_object()));
}

/// Collective. Only rank 0 has the cases.
ExitCode share_outcome(const Ranks& ranks, const std::vector<CaseResult>& cases) {
  const ExitCode code = ranks.is_root() ? outcome_of(cases) : ExitCode::ok;
  if (code == ExitCode::failure &&
      std::ranges::count(cases, Status::failed, &CaseResult::status) == 0)
    ranks.tell("error: every case was skipped, so nothing was checked");
  return static_cast<ExitCode>(ranks.max(static_cast<double>(code)));
}

}  // namespace

std::string first_unmet_requirement(const Ranks& ranks, const Case& definition) {
  const auto first = detail::first_text(*ranks.transport(), definition.unmet_requirement);
  return first ? first->where() + first->text : "";
}

CaseResult run_case(const Job& job, const Case& definition, const RunOptions& options) {
  const auto ended = [&](Status status, const std::string& reason) {
    return CaseResult{definition.id, definition.params, status, reason};
  };
  if (!definition.skip_reason.empty()) return ended(Status::skipped, definition.skip_reason);
  try {
    CaseResult result{definition.id, definition.params};
    const std::string fault = definition.perform ? definition.perform(job, options, result)
                                                 : check_and_time(job, definition, options, result);
    if (fault.empty()) return result;
    CaseResult wrong = ended(Status::wrong, fault);
    wrong.details = result.details;
    return wrong;
  } catch (const SharedFailure& failure) {
    if (definition.perform && failure.code() == ExitCode::bad_input) throw;
    if (failure.code() != ExitCode::stopped) return ended(Status::failed, failure.what());
    CaseResult stopped = ended(Status::skipped, failure.what());
    stopped.details["stopped"] = true;
    return stopped;
  }
}

ExitCode outcome_of(const std::vector<CaseResult>& cases) {
  const auto code = static_cast<ExitCode>(results::exit_code_of(cases));
  const bool was_stopped = !cases.empty() && cases.back().details.contains("stopped");
  return was_stopped && code != ExitCode::wrong ? ExitCode::stopped : code;
}

ExitCode run_cases(const Job& job, const std::vector<Case>& cases, boost::json::object context,
                   const RunOptions& options) {
  const Ranks& ranks = job.ranks();
  results::Report report{std::move(context)};  // Only rank 0 keeps its cases.
  results::OutputFile out(options.out, options.keep_earlier_out);
  bool has_ended = false;
  const auto save = [&] {
    if (options.out.empty() || (results::is_stream(options.out) && !has_ended)) return;
    out.write(results::format_json(to_json(report)));
  };
  ranks.on_root([&] {
    if (options.resume) resume_report(options.out, report);
  });

  std::map<std::string, std::size_t> earlier;
  for (std::size_t i = 0; i < report.cases.size(); ++i) earlier.emplace(report.cases[i].id, i);
  SavePacer pacer;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto place = earlier.find(cases[i].id);
    const bool is_new = place == earlier.end();
    if (ranks.max(!is_new && can_keep_result(report.cases[place->second], cases[i]) ? 1 : 0) > 0)
      continue;
    if (ranks.is_root()) show_progress(i, cases.size(), cases[i].id);
    CaseResult result = run_case(job, cases[i], options);
    ranks.on_root([&] {
      (is_new ? report.cases.emplace_back() : report.cases[place->second]) = std::move(result);
      pacer.offer(report.cases.size(), save);
    });
  }

  ranks.on_root([&] {
    show_progress(cases.size(), cases.size(), "");
    has_ended = true;
    report.complete = outcome_of(report.cases) != ExitCode::stopped;
    const std::string table = conclude(job, options, report);
    // A table that cannot be printed must not cost the report.
    try {
      (options.out == results::standard_output ? results::print_aside : results::print)(table);
    } catch (const std::runtime_error&) {
      save();
      throw;
    }
    save();
  });
  if (!options.out.empty()) ranks.tell("wrote " + options.out);
  return share_outcome(ranks, report.cases);
}

}  // namespace fusedstep::suite
