#include <algorithm>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/planted.hpp>
#include <fusedstep/results/summary.hpp>
#include <fusedstep/suite/bench/progress.hpp>
#include <fusedstep/suite/bench/save_pacer.hpp>
#include <fusedstep/suite/cases/case_run.hpp>
#include <fusedstep/suite/cases/google_benchmark.hpp>
#include <fusedstep/suite/cases/resume.hpp>
#include <fusedstep/suite/cases/runner.hpp>

namespace fusedstep::suite {
namespace {

using results::CaseResult;
using results::Status;

const char* timing_warning(const Job& job, const boost::json::object& warnings) {
  if (job.devices().any_emulated)
    return "\nA GPU was emulated, so these times say nothing of a real one.\n";
  if (!job.devices().shared_gpu_warning.empty())
    return "\nRanks shared a GPU, so these times are not to be trusted.\n";
  if (job.oversubscribed()) return "\nThreads shared CPUs, so these times are not to be trusted.\n";
  return warnings.empty() ? "" : "\nThese times are not to be trusted: see the warnings.\n";
}

/// Adds the advice, if that was asked for, and returns all that is to be printed.
std::string format_results(const Job& job, const RunOptions& options, results::Report& report) {
  if (options.advice) report.advice = results::advise(report, *options.advice);
  return results::format_report(report,
                                timing_warning(job, report.context.at("warnings").as_object())) +
         results::planted_notice(report);
}

/// Collective. Returns the exit code on every rank. Only rank 0 has the cases.
ExitCode broadcast_outcome(const Ranks& ranks, const std::vector<CaseResult>& cases) {
  const ExitCode code = ranks.is_root() ? outcome_of(cases) : ExitCode::ok;
  if (code == ExitCode::failure &&
      std::ranges::count(cases, Status::failed, &CaseResult::status) == 0)
    ranks.print_from_root("error: every case was skipped, so nothing was checked");
  return static_cast<ExitCode>(ranks.max(static_cast<double>(code)));
}

}  // namespace

std::string first_unmet_requirement(const Ranks& ranks, const Case& definition) {
  const auto first = detail::first_text(*ranks.transport(), definition.unmet_requirement);
  return first ? first->where() + first->text : "";
}

CaseResult run_case(const Job& job, const Case& definition, const RunOptions& options) {
  if (options.timing.samples == 0) return CaseRun(job, definition, options).finish({});
  CaseResult result;
  benchmark_cases(
      job, {&definition}, options,
      {.on_result = [&](std::size_t /*index*/, CaseResult found) { result = std::move(found); }});
  return result;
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
  std::vector<const Case*> pending;
  for (const Case& definition : cases) {
    const auto place = earlier.find(definition.id);
    const bool is_kept =
        place != earlier.end() && can_keep_result(report.cases[place->second], definition);
    if (ranks.max(is_kept ? 1 : 0) == 0) pending.push_back(&definition);
  }

  SavePacer pacer;
  const auto on_start = [&](std::size_t i) {
    if (ranks.is_root()) show_progress(pending[i] - cases.data(), cases.size(), pending[i]->id);
  };
  const auto on_result = [&](std::size_t i, CaseResult result) {
    ranks.on_root([&] {
      const auto place = earlier.find(pending[i]->id);
      (place == earlier.end() ? report.cases.emplace_back() : report.cases[place->second]) =
          std::move(result);
      pacer.offer(report.cases.size(), save);
    });
  };
  const std::string benchmark_json =
      benchmark_cases(job, pending, options, {.on_start = on_start, .on_result = on_result});

  ranks.on_root([&] {
    show_progress(cases.size(), cases.size(), "");
    has_ended = true;
    report.complete = outcome_of(report.cases) != ExitCode::stopped;
    const std::string table = format_results(job, options, report);
    // A table that cannot be printed must not cost the report.
    try {
      (options.out == results::standard_output ? results::print_to_stderr : results::print)(table);
    } catch (const std::runtime_error&) {
      save();
      throw;
    }
    save();
  });
  if (!options.out.empty()) ranks.print_from_root("wrote " + options.out);
  ranks.on_root([&] {
    if (options.benchmark_out.empty()) return;
    // A resumed run does not time the cases that it keeps, so the earlier file with their times
    // stays.
    results::OutputFile(options.benchmark_out, /*keep_earlier=*/options.resume)
        .write(benchmark_json);
    ranks.print_from_root("wrote " + options.benchmark_out);
  });
  return broadcast_outcome(ranks, report.cases);
}

}  // namespace fusedstep::suite
