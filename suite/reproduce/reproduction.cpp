#include <chrono>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/bench/progress.hpp>
#include <fusedstep/suite/cases/runner.hpp>
#include <fusedstep/suite/job/context.hpp>
#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/reproduce/findings.hpp>
#include <fusedstep/suite/reproduce/reproduction.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::CaseResult;
using results::Status;

/// Returns a text that is equal for cases that are the same computation.
std::string computation_key(const RecordedCase& recorded) {
  json::object arguments;
  for (const auto& [name, value] : recorded.arguments) arguments[name] = json_of(value);
  return fmt::format("{} seed {} {}", recorded.kind, recorded.seed, results::plain_text(arguments));
}

/// Adds a finding to the details of the case that was run for it.
void note_finding(const Finding& finding, CaseResult& result) {
  json::object entry{{"id", finding.id}, {"verdict", to_string(finding.verdict)}};
  if (!finding.recorded_digest.empty()) entry["digest"] = finding.recorded_digest;
  if (!finding.remark.empty()) entry["remark"] = finding.remark;
  result.details.emplace("reproduces", json::array())
      .first->value()
      .as_array()
      .push_back(std::move(entry));
}

}  // namespace

std::string describe_work(const Record& record) {
  std::string text;
  for (const RecordedCase& one : record.cases)
    text += fmt::format("{} {} {}\n", one.id, one.digest, computation_key(one));
  return text;
}

Reproduction::Reproduction(const Job& job, const Record& record, bool writes_report)
    : job_(job), record_(record) {
  std::map<std::string, std::size_t> positions;
  std::set<std::uint64_t> seeds;
  for (const RecordedCase& one : record.cases) {
    if (!one.define) continue;
    // Ranks may have found an input at different paths, so rank 0 decides which cases are the same.
    const std::size_t mine =
        positions.emplace(computation_key(one), computations_.size()).first->second;
    const auto position = static_cast<std::size_t>(
        job.ranks().max(job.ranks().is_root() ? static_cast<double>(mine) : 0));
    if (position == computations_.size()) computations_.push_back(&one);
    computation_of_[&one] = position;
    seeds.insert(one.seed);
  }
  if (computations_.empty()) {
    const RecordedCase& first = record.cases.front();
    throw SharedFailure(ExitCode::bad_input,
                        fmt::format("{} has no bits to compare with. Its first case is {:.300}, "
                                    "and {:.600}",
                                    record.path, first.id, first.why_not_compared));
  }
  if (writes_report && seeds.size() > 1) {
    throw SharedFailure(
        ExitCode::bad_input,
        fmt::format("--out: a report has one seed, but {} has {}", record.path, seeds.size()));
  }
  for (const RecordedCase* one : computations_) require_runnable(*one);
}

const Job& Reproduction::job_with_seed(std::uint64_t seed) {
  if (seed == job_.options().seed) return job_;
  if (!seeded_job_ || seeded_job_->options().seed != seed) {
    JobOptions options = job_.options();
    options.seed = seed;
    seeded_job_.emplace(job_, std::move(options));
  }
  return *seeded_job_;
}

Case Reproduction::define(const RecordedCase& recorded) {
  const JobFacts facts = facts_of(job_with_seed(recorded.seed));
  job_.ranks().run_or_fail_all([&] {
    try {
      last_defined_ = recorded.define(recorded.arguments, facts);
    } catch (const std::invalid_argument& error) {
      if (!record_.is_report) throw;
      refuse_recorded_case(record_, recorded.id, error.what());
    }
  });
  return last_defined_;
}

void Reproduction::require_runnable(const RecordedCase& recorded) {
  const Case definition = define(recorded);
  const Job& job = job_with_seed(recorded.seed);
  inputs_.insert(inputs_.end(), definition.inputs.begin(), definition.inputs.end());
  if (const std::string unmet = first_unmet_requirement(job.ranks(), definition); !unmet.empty())
    throw SharedFailure(ExitCode::bad_input, fmt::format("{:.300}: {}", recorded.id, unmet));
  const std::string shortage = MemoryBudget(job).shortage(definition.bytes_needed(job));
  if (shortage.empty()) return;
  throw SharedFailure(ExitCode::bad_input,
                      fmt::format("{:.300} is too large: {}. Give the job more memory or more "
                                  "hosts, or select other cases with --filter",
                                  recorded.id, shortage));
}

CaseResult Reproduction::compute(const RecordedCase& recorded) {
  const Case definition = define(recorded);
  const Job& job = job_with_seed(recorded.seed);
  RunOptions options{.timing = {.samples = 0},
                     .checks = recorded.is_checked || job.options().faulty_rank ? 1 : 0};
  if (computations_.size() > 1) options.tracing.monitor_every = 0;

  const auto start = std::chrono::steady_clock::now();
  CaseResult result;
  try {
    result = run_case(job, definition, options);
  } catch (const SharedFailure& failure) {
    // A training refuses some settings only when it starts. Any other cases can still run.
    if (computations_.size() == 1) throw;
    result = {definition.id, definition.params, Status::failed, failure.what()};
  }
  // The prefix keeps this time from being compared with a benchmark's.
  result.id = "reproduce/" + result.id;
  if (result.status != Status::ok) return result;
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  result.samples = {seconds.count()};
  std::erase_if(result.metrics, [](const auto& metric) {
    return metric.first != "accuracy" && metric.first != "loss";
  });
  result.metrics["time"] = {seconds.count(), "s", "lower"};
  return result;
}

std::vector<Finding> Reproduction::judge_all(results::Report& report) const {
  std::vector<Finding> findings;
  // A baseline has each case once for each launch, and those that agree get one row.
  std::set<std::tuple<std::string, std::string, BitsVerdict>> seen;
  for (const RecordedCase& one : record_.cases) {
    CaseResult* const result = one.define ? &report.cases[computation_of_.at(&one)] : nullptr;
    Finding finding = result != nullptr ? judge_case(one, *result)
                                        : Finding{.id = one.id,
                                                  .verdict = BitsVerdict::not_compared,
                                                  .remark = one.why_not_compared};
    if (!seen.emplace(finding.id, finding.recorded_digest, finding.verdict).second) continue;
    if (result == nullptr)
      report.cases.push_back({"reproduce/" + one.id, {}, Status::skipped, finding.remark});
    note_finding(finding, result != nullptr ? *result : report.cases.back());
    findings.push_back(std::move(finding));
  }
  return findings;
}

ExitCode Reproduction::run(const std::vector<std::string>& command, const std::string& out) {
  const Ranks& ranks = job_.ranks();
  results::Report report{
      .context = describe_context(job_with_seed(computations_[0]->seed), command),
      .complete = true};
  for (const RecordedCase* one : computations_) {
    if (ranks.is_root()) show_progress(report.cases.size(), computations_.size(), one->id);
    report.cases.push_back(compute(*one));
  }

  ExitCode code = ExitCode::ok;
  ranks.on_root([&] {
    show_progress(1, 1, "");
    const std::vector<Finding> findings = judge_all(report);
    code = exit_code_of(findings);
    if (code != ExitCode::ok) {
      report.context.at("warnings").as_object()["not_reproduced"] =
          "not every case had the bits of " + record_.path;
    }

    const auto differences = setting_differences(record_, report.context);
    report.context["reproduce"] = {
        {"file", record_.path},
        {"exit_code", static_cast<int>(code)},
        {"differences", results::to_json(differences)},
        {"notes", json::array(record_.notes.begin(), record_.notes.end())}};
    if (!out.empty()) results::write_file(out, results::format_json(to_json(report)));
    (out == results::standard_output ? results::print_to_stderr : results::print)(
        format_findings(record_, findings, differences));
  });
  if (!out.empty()) ranks.print_from_root("wrote " + out);
  return static_cast<ExitCode>(ranks.max(static_cast<double>(code)));
}

}  // namespace fusedstep::suite
