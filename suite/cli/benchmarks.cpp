#include <algorithm>
#include <set>

#include <fmt/core.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/suite/cases/google_benchmark.hpp>
#include <fusedstep/suite/cli/commands.hpp>
#include <fusedstep/suite/cli/profiled_job.hpp>
#include <fusedstep/suite/cli/safe_outputs.hpp>
#include <fusedstep/suite/cli/same_work.hpp>
#include <fusedstep/suite/job/context.hpp>
#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/plans/plan_cases.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/train/checkpoint_policy.hpp>

namespace fusedstep::suite {
namespace {

CommandFiles files_of(const CommandLine& line, const std::vector<Case>& cases) {
  CommandFiles files{.checkpoint_folder = line.saving.folder, .cases = cases.size()};
  for (const Case& definition : cases) {
    files.inputs.insert(files.inputs.end(), definition.inputs.begin(), definition.inputs.end());
    if (definition.reads_gradient_files && normalized_name(line.run.out).ends_with(".safetensors"))
      files.inputs.push_back(line.run.out);
  }
  return files;
}

/// Collective. Finds the cases that some rank's machine cannot run, for want of memory or of
/// anything else. With `may_skip` it marks them as skipped, and otherwise it refuses them.
void fit_to_machines(const Job& job, std::vector<Case>& cases, bool may_skip) {
  const MemoryBudget budget(job);
  for (Case& definition : cases) {
    const std::string unmet = first_unmet_requirement(job.ranks(), definition);
    if (!unmet.empty()) {
      if (!may_skip) throw SharedFailure(ExitCode::bad_input, unmet);
      definition.skip_reason = unmet;
      continue;
    }
    if (!definition.digests.data.empty())
      require_same(job.ranks(), "the digest " + definition.digests.data, "data");
    const std::string shortage = budget.shortage(definition.bytes_needed(job));
    if (shortage.empty()) continue;
    if (!may_skip) {
      throw SharedFailure(ExitCode::bad_input,
                          fmt::format("{} is too large: {}", definition.id, shortage));
    }
    definition.skip_reason = shortage;
  }
}

/// Collective. Opens the folder of `--checkpoint-dir`, if that is given, and defines the training
/// again with the settings that its newest checkpoint has fixed.
std::unique_ptr<CheckpointPolicy> open_checkpoints(const Job& job, const CommandLine& line,
                                                   std::vector<Case>& cases) {
  if (line.saving.folder.empty()) return nullptr;
  if (cases.size() > 1) {
    throw SharedFailure(
        ExitCode::bad_input,
        fmt::format("--checkpoint-dir takes one training, but these flags give {}", cases.size()));
  }
  auto checkpoints = std::make_unique<CheckpointPolicy>(job.ranks(), line.saving);
  JobFacts facts = facts_of(job);
  facts.resumed = checkpoints->peek();
  job.ranks().run_or_fail_all([&] { cases = cases_of(facts, Plan{{line.entry}}, ""); });
  fit_to_machines(job, cases, false);
  return checkpoints;
}

void require_slowable(const PlantedSlowdown& slowdown, const std::vector<Case>& cases) {
  if (slowdown.where.empty()) return;
  const auto found = std::ranges::find(cases, results::without_home(slowdown.where), &Case::id);
  if (found == cases.end())
    results::bad_input("--plant-in: no case has the id {}; see run --list", slowdown.where);
  if (found->perform) results::bad_input("--plant-in: a training cannot be slowed");
}

/// Prints each note of the cases once, and the warnings about this job's times.
void print_notes(const Ranks& ranks, const Plan& plan, const std::vector<Case>& cases,
                 const boost::json::object& warnings) {
  std::set<std::string> printed{""};
  for (const Case& definition : cases) {
    if (printed.insert(definition.note).second) ranks.print_from_root(definition.note);
  }
  if (std::ranges::any_of(plan.entries, [](const PlanEntry& entry) {
        return !entry.ranks.empty() || !entry.threads.empty();
      }))
    ranks.print_from_root(
        "the plan's ranks and threads are for sweep; run takes those that it was launched with");
  for (const auto& warning : warnings)
    ranks.print_from_root("warning: " + results::plain_text(warning.value()));
}

}  // namespace

ExitCode run_benchmarks(const Ranks& ranks, const CommandLine& line) {
  const ProfiledJob profiled(ranks, line);
  const Job& job = profiled.get();
  Plan plan;
  std::vector<Case> cases;
  ranks.run_or_fail_all([&] {
    plan = line.entry.kind != nullptr ? Plan{{line.entry}} : load_plan(line.subject);
    JobFacts facts = facts_of(job);
    // The checkpoint is opened only once all input has been checked. Until then the training gets
    // one worker for each rank, since its default is refused on more than four ranks.
    if (line.saving.resume && !line.list) facts.resumed.workers = ranks.size();
    cases = cases_of(facts, plan, line.filter);
    apply_benchmark_filter(cases, line.benchmark_filter);
    require_slowable(line.run.slowdown, cases);
  });
  require_same_work(ranks, line, cases);
  if (line.list) {
    ranks.on_root([&] {
      for (const Case& definition : cases) results::print(results::printable(definition.id) + '\n');
    });
    return ExitCode::ok;
  }
  require_safe_outputs(ranks, line, files_of(line, cases));
  boost::json::object context = describe_context(job, line.words);
  RunOptions run = line.run;
  ranks.on_root([&] {
    if (!run.advice) return;
    std::vector<boost::json::object> params(cases.size());
    std::ranges::transform(cases, params.begin(), &Case::params);
    results::prepare_advice(*run.advice, context, params);
  });
  fit_to_machines(job, cases, plan.built_in || line.may_skip);
  const std::unique_ptr<CheckpointPolicy> checkpoints = open_checkpoints(job, line, cases);
  run.checkpoints = checkpoints.get();
  boost::json::object& warnings = context.at("warnings").as_object();
  if (checkpoints) checkpoints->merge_warnings(warnings);
  print_notes(ranks, plan, cases, warnings);
  return run_cases(job, cases, std::move(context), run);
}

}  // namespace fusedstep::suite
