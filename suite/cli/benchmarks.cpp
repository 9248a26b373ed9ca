#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/core.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/suite/cases/google_benchmark.hpp>
#include <fusedstep/suite/cases/saved_training.hpp>
#include <fusedstep/suite/cases/train_case.hpp>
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

[[noreturn]] void refuse_several_trainings(std::size_t count) {
  results::bad_input("--checkpoint-dir takes one training, but these flags give {}", count);
}

/// Collective. Opens the folder of `--checkpoint-dir` if it has checkpoints to resume. Any other
/// folder is opened only once all input has been checked, since that creates it.
std::unique_ptr<CheckpointPolicy> open_to_resume(const Ranks& ranks, const CommandLine& line) {
  if (!line.saving.resume || line.list) return nullptr;
  bool sees_files = false;
  ranks.run_or_fail_all([&] { sees_files = !checkpoint::list_files(line.saving.folder).empty(); });
  if (ranks.max(sees_files ? 1 : 0) == 0) return nullptr;
  return std::make_unique<CheckpointPolicy>(ranks, line.saving);
}

/// Refuses to replace saved weights with those of the default training, if the command expected its
/// recipe from a checkpoint. The folder's name is then probably mistyped.
void require_recipe_for_weights(const CommandLine& line) {
  const auto defines_training = [](const auto& option) {
    return !is_launch_option(option.first) && option.first != "steps" && option.first != "epochs";
  };
  if (!std::filesystem::is_regular_file(line.run.weights) ||
      std::ranges::any_of(combinations(line.entry.axes).front(), defines_training))
    return;
  results::bad_input(
      "{} holds no checkpoint, and no flag defines a training, so {} is not replaced; check the "
      "folder's name, or remove that file",
      line.saving.folder, line.run.weights);
}

/// Collective. Opens the folder of `--checkpoint-dir`, if that is given, for a new training.
std::unique_ptr<CheckpointPolicy> open_to_start(const Ranks& ranks, const CommandLine& line,
                                                const std::vector<Case>& cases) {
  if (line.saving.folder.empty()) return nullptr;
  ranks.run_or_fail_all([&] {
    if (cases.size() > 1) refuse_several_trainings(cases.size());
    if (line.saving.resume && ranks.is_root()) require_recipe_for_weights(line);
  });
  auto checkpoints = std::make_unique<CheckpointPolicy>(ranks, line.saving);
  if (line.saving.resume)
    ranks.print_from_root(line.saving.folder +
                          " holds no checkpoint, so the training starts afresh");
  return checkpoints;
}

/// Returns the training that a checkpoint and the flags define together. Lists of values are
/// accepted only if all their combinations are that one training.
Case resumed_case(const checkpoint::Found& found, const PlanEntry& entry, JobFacts facts) {
  Plan{{entry}}.require_small_enough();
  const std::vector<Arguments> all = combinations(entry.axes);
  std::optional<Case> training;
  for (const Arguments& given : all) {
    try {
      const ResumedTraining resumed = resume_training(found, given, facts);
      facts.resumed = resumed.settings;
      Case definition = define_case(*entry.kind, resumed.arguments, facts);
      if (training && training->id != definition.id) refuse_several_trainings(all.size());
      training = std::move(definition);
    } catch (const std::invalid_argument&) {
      if (all.size() > 1) refuse_several_trainings(all.size());
      throw;
    }
  }
  return std::move(training.value());
}

/// Refuses a `--plant-in` that names no case of the plan. A filter may leave that case out, as the
/// launches in turns of scripts/nightly do.
void require_slowable(const PlantedSlowdown& slowdown, const JobFacts& facts, const Plan& plan) {
  if (slowdown.where.empty()) return;
  const std::vector<Case> cases = cases_of(facts, plan, "");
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

ExitCode run_benchmarks(const Ranks& ranks, const CommandLine& given) {
  CommandLine line = given;  // A checkpoint may supply the seed.
  std::unique_ptr<CheckpointPolicy> checkpoints = open_to_resume(ranks, line);
  const std::optional<checkpoint::Found> found = checkpoints ? checkpoints->peek() : std::nullopt;
  if (found && !line.has_seed) ranks.run_or_fail_all([&] { line.job.seed = saved_seed(*found); });

  const ProfiledJob profiled(ranks, line);
  const Job& job = profiled.get();
  Plan plan;
  std::vector<Case> cases;
  ranks.run_or_fail_all([&] {
    plan = line.entry.kind != nullptr ? Plan{{line.entry}} : load_plan(line.subject);
    cases = found ? std::vector{resumed_case(*found, line.entry, facts_of(job))}
                  : cases_of(facts_of(job), plan, line.filter);
    apply_benchmark_filter(cases, line.benchmark_filter);
    require_slowable(line.run.slowdown, facts_of(job), plan);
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
  fit_to_machines(job, cases, (plan.built_in || line.may_skip) && line.saving.folder.empty());
  if (!checkpoints) checkpoints = open_to_start(ranks, line, cases);
  run.checkpoints = checkpoints.get();
  boost::json::object& warnings = context.at("warnings").as_object();
  if (checkpoints) checkpoints->merge_warnings(warnings);
  print_notes(ranks, plan, cases, warnings);
  return run_cases(job, cases, std::move(context), run);
}

}  // namespace fusedstep::suite
