#include <algorithm>

#include <fmt/core.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/accept/deadline.hpp>
#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/cases/optim_case.hpp>
#include <fusedstep/suite/cases/runner.hpp>
#include <fusedstep/suite/job/context.hpp>
#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/verify/verify.hpp>

namespace fusedstep::suite {
namespace {

using results::CaseResult;
using results::Health;
using results::Status;

/// Adds a case's result to the probe's. Returns whether the unit is still fine.
bool note_result(const CaseResult& result, results::ProbeResult& probe) {
  if (result.status != Status::skipped) ++probe.checks;
  if (result.status == Status::wrong || result.status == Status::failed) {
    const Health health = result.status == Status::wrong ? Health::wrong : Health::silent;
    probe = worse_of(probe, {health, fmt::format("{}: {}", result.id, result.reason)});
  }
  return probe.health == Health::fine;
}

/// Derives a unit's metrics from its cases with fp32 and with 8-bit state. The fastest samples
/// count, since other work on the host can only lengthen a sample.
results::MetricValues metrics_from(const CaseResult& fp32, const CaseResult& int8) {
  const double seconds = std::ranges::min(fp32.samples);
  const double limit = std::ranges::min(fp32.interleaved_ops.at("limit").samples);
  const double bytes = fp32.metric("memory_traffic").value();
  return {
      {"time", seconds},
      {"memory_bandwidth", bytes / limit},
      {"adamw_bandwidth", bytes / seconds},
      {"limit_share", limit / seconds},
      {"int8_bandwidth", int8.metric("memory_traffic").value() / std::ranges::min(int8.samples)}};
}

void check_unit(const Job& job, const ProbeRequest& request, results::ProbeResult& probe) {
  const Deadline soak(request.seconds);
  for (const Case& definition : unit_cases(facts_of(job), request.model)) {
    const std::string shortage = MemoryBudget(job).shortage(definition.bytes_needed(job));
    if (!shortage.empty()) throw std::runtime_error("--model is too large: " + shortage);
  }
  verify_alone(job, [&](const CaseResult& result) { return note_result(result, probe); });
  for (JobOptions other = job.options(); !soak.has_passed() && probe.health == Health::fine;) {
    ++other.seed;
    const Job again(job, other);
    const auto goes_on = [&](const CaseResult& result) {
      return note_result(result, probe) && !soak.has_passed();
    };
    for (const Case& definition : unit_cases(facts_of(again), request.model))
      goes_on(run_case(again, definition, {.timing = {.samples = 0}}));
    verify_alone(again, goes_on);
  }
  // Timing comes last, when a soak has made the host hot.
  std::vector<CaseResult> timed;
  for (const Case& definition : unit_cases(facts_of(job), request.model)) {
    if (probe.health != Health::fine) return;
    timed.push_back(run_case(
        job, definition, {.timing = {.samples = request.samples}, .slowdown = {request.slowdown}}));
    note_result(timed.back(), probe);
  }
  if (probe.health != Health::fine) return;
  probe.metrics = metrics_from(timed[0], timed[1]);
  probe.digest = timed[0].digest;
}

}  // namespace

std::vector<Case> unit_cases(const JobFacts& job, const std::string& model) {
  const auto with_state = [&](DataType state) {
    const OptimOptions options{.model = canonical_model_name(model),
                               .update = {.rule = {.state = state}}};
    return define_from_options(find_kind("optim"), options, job);
  };
  return results::with_error_prefix("--model", [&] {
    return std::vector{with_state(DataType::f32), with_state(DataType::int8)};
  });
}

UnitResult probe_unit(const ProbeRequest& request) {
  const Ranks alone{Ranks::Alone{}};
  const Job job(alone, request.job);
  UnitResult unit{.name = "", .kind = "", .probe = {}, .context = describe_context(job, {})};
  check_unit(job, request, unit.probe);
  return unit;
}

}  // namespace fusedstep::suite
