#include <algorithm>

#include <fmt/core.h>

#include <fusedstep/suite/accept/deadline.hpp>
#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/bench/runner.hpp>
#include <fusedstep/suite/job/context.hpp>
#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/plans/plan_cases.hpp>
#include <fusedstep/suite/verify/verify.hpp>

namespace fusedstep::suite {
namespace {

using results::CaseResult;
using results::Health;
using results::Status;

/// Returns whether all is still well.
bool note_result(const CaseResult& result, results::Probed& probed) {
  if (result.status != Status::skipped) ++probed.checks;
  if (result.status == Status::wrong || result.status == Status::failed) {
    const Health health = result.status == Status::wrong ? Health::wrong : Health::silent;
    probed = worse_of(probed, {health, fmt::format("{}: {}", result.id, result.reason)});
  }
  return probed.health == Health::fine;
}

/// From the best samples: whatever else runs on the host can only lengthen one.
results::Figures figures_of(const CaseResult& plain, const CaseResult& narrow) {
  const double seconds = std::ranges::min(plain.samples);
  const double limit = std::ranges::min(plain.companions.at("limit").samples);
  const double bytes = plain.metric("memory_traffic").value();
  return {{"time", seconds},
          {"memory_bandwidth", bytes / limit},
          {"adamw_bandwidth", bytes / seconds},
          {"limit_share", limit / seconds},
          {"int8_bandwidth",
           narrow.metric("memory_traffic").value() / std::ranges::min(narrow.samples)}};
}

void check_unit(const Job& job, const ProbeOrder& order, results::Probed& probed) {
  const Deadline soak(order.seconds);
  for (const Case& definition : unit_cases(job, order.model)) {
    const std::string shortage = MemoryBudget(job).shortage(definition.memory_bytes);
    if (!shortage.empty()) throw std::runtime_error("--model is too large: " + shortage);
  }
  verify_alone(job, [&](const CaseResult& result) { return note_result(result, probed); });
  for (JobOptions other = job.options(); !soak.has_passed() && probed.health == Health::fine;) {
    ++other.seed;
    const Job again(job, other);
    const auto goes_on = [&](const CaseResult& result) {
      return note_result(result, probed) && !soak.has_passed();
    };
    for (const Case& definition : unit_cases(again, order.model))
      goes_on(run_case(again, definition, {.timing = {.samples = 0}}));
    verify_alone(again, goes_on);
  }
  // Timing comes last, when a soak has made the host hot.
  std::vector<CaseResult> timed;
  for (const Case& definition : unit_cases(job, order.model)) {
    if (probed.health != Health::fine) return;
    timed.push_back(run_case(job, definition,
                             {.timing = {.samples = order.samples}, .slowdown = {order.slowdown}}));
    note_result(timed.back(), probed);
  }
  if (probed.health != Health::fine) return;
  probed.figures = figures_of(timed[0], timed[1]);
  probed.digest = timed[0].digest;
}

}  // namespace

std::vector<Case> unit_cases(const Job& job, const std::string& model) {
  const boost::json::value entry{
      {"command", "optim"}, {"model", model}, {"state", {"f32", "int8"}}};
  Plan plan = plan_of({{"cases", boost::json::array(1, entry)}}, "--model");
  plan.entries[0].place = "--model";
  return cases_of(job, plan, "");
}

UnitProbed probe_unit(const ProbeOrder& order) {
  const Ranks alone{Ranks::Alone{}};
  const Job job(alone, order.job);
  UnitProbed unit{"", "", {}, describe_context(job, {})};
  check_unit(job, order, unit.probed);
  return unit;
}

}  // namespace fusedstep::suite
