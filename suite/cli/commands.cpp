#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/outputs.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/trace.hpp>
#include <fusedstep/suite/accept/accept.hpp>
#include <fusedstep/suite/cli/commands.hpp>
#include <fusedstep/suite/job/context.hpp>
#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/job/profile.hpp>
#include <fusedstep/suite/plans/plan_cases.hpp>
#include <fusedstep/suite/replay/replay.hpp>
#include <fusedstep/suite/sweep/sweep.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/train/keeper.hpp>
#include <fusedstep/suite/verify/verify.hpp>

namespace fusedstep::suite {
namespace {

std::set<std::string> inputs_of(const CommandLine& line, const std::vector<Case>& cases) {
  std::set<std::string> inputs{line.subject, line.other, line.profile, line.accept.floors,
                               line.accept.model};
  for (const Case& definition : cases) {
    inputs.insert(definition.inputs.begin(), definition.inputs.end());
    if (const auto* model = definition.params.if_contains("model"))
      inputs.insert(results::plain_text(*model));
    if (definition.params.contains("grads") && folded(line.run.out).ends_with(".safetensors"))
      inputs.insert(line.run.out);
  }
  for (const std::string& folder :
       {line.saving.folder, line.command == "inspect" ? line.subject : ""}) {
    if (folder.empty()) continue;
    for (const std::string& file : checkpoint::list_files(folder)) inputs.insert(file);
  }
  if (line.run.advice) {
    for (const std::string& report : line.run.advice->fit_reports)
      inputs.insert({report, report.substr(0, report.rfind('@'))});
  }
  return inputs;
}

results::OutputKind kind_of_output(const CommandLine& line) {
  using results::OutputKind;
  if (line.command == "info")
    return line.subject.empty() ? OutputKind::machine_info : OutputKind::shapes;
  if (line.command == "inspect") return OutputKind::inspection;
  if (line.command == "diff") return OutputKind::trace_difference;
  return line.command == "replay" ? OutputKind::replay_outcome : OutputKind::report;
}

/// Whether a training that saves in `folder` may come to write that path.
bool is_kept_for_checkpoints(const std::string& path, const std::string& folder) {
  namespace fs = std::filesystem;
  if (folder.empty() || results::is_stream(path)) return false;
  const fs::path file = fs::weakly_canonical(fs::absolute(path));
  const std::string name = file.filename();
  const bool is_of_a_step =
      name.starts_with("step_") && (name.ends_with(".h5") || name.ends_with(".history"));
  return (is_of_a_step || name == ".lock") &&
         *file.lexically_relative(fs::weakly_canonical(fs::absolute(folder))).begin() != "..";
}

void require_safe_output(const Ranks& ranks, const CommandLine& line,
                         const std::vector<Case>& cases) {
  namespace fs = std::filesystem;
  const auto require_safe = [&](const char* flag, const std::string& path,
                                results::OutputKind kind) {
    if (path.empty()) return;
    for (const std::string& input : inputs_of(line, cases)) {
      if (std::error_code absent; fs::equivalent(input, path, absent))
        results::bad_input("{} {} would overwrite the input {}", flag, path, input);
    }
    if (is_kept_for_checkpoints(path, line.saving.folder))
      results::bad_input("{} {} has a name that the checkpoints use", flag, path);
    results::require_replaceable(path, kind, flag);
  };
  ranks.on_root([&] {
    const std::string& out = line.run.out;
    const std::string& trace = line.run.tracing.trace;
    require_safe("--out", out, kind_of_output(line));
    require_safe("--trace", trace, results::OutputKind::trace);
    // A tuner has already read the file as a profile, if there is one.
    if (!line.run.profile.empty()) results::require_writable(line.run.profile);
    std::ranges::for_each(line.default_outputs, results::keep_earlier_files);
    for (const auto& [flag, path, work] :
         {std::tuple{"--trace", trace, "training"}, {"--profile", line.run.profile, "case"}}) {
      if (path.empty()) continue;
      if (cases.size() > 1)
        results::bad_input("{} takes one {}, but these flags give {}", flag, work, cases.size());
      if (!out.empty() && !results::is_stream(out) && !results::is_stream(path) &&
          fs::weakly_canonical(fs::absolute(out)) == fs::weakly_canonical(fs::absolute(path)))
        results::bad_input("{} and --out are both {}", flag, out);
    }
  });
}

/// Ranks that were given different work would wait for each other for ever. The error shows the
/// first line in which they differ.
void require_same(const Ranks& ranks, const std::string& mine, std::string_view what) {
  const auto hashes = detail::gather(*ranks.transport(), std::hash<std::string>()(mine));
  const auto odd =
      std::ranges::find_if(hashes, [&](std::size_t hash) { return hash != hashes[0]; });
  if (odd == hashes.end()) return;
  const std::vector<std::string> all = ranks.gather(mine);
  const std::string& other = all[odd - hashes.begin()];
  const std::string same(other.begin(), std::ranges::mismatch(other, all[0]).in1);
  const auto line_of = [start = same.rfind('\n') + 1](const std::string& text) {
    return start < text.size() ? text.substr(start, text.find('\n', start) - start) : "no more";
  };
  throw SharedFailure(
      ExitCode::bad_input,
      fmt::format("the ranks were given different {}: rank 0 has {}, rank {} has {}", what,
                  line_of(all[0]), odd - hashes.begin(), line_of(other)));
}

void require_same_work(const Ranks& ranks, const CommandLine& line,
                       const std::vector<Case>& cases) {
  const TimingOptions& timing = line.run.timing;
  std::string work =
      fmt::format("the command {}\n--list {}\n--seed {}\n-c {}\n--samples {}\n-n {}\n-w {}\n{}\n",
                  line.command, line.list, line.job.seed, line.run.checks, timing.samples,
                  timing.iterations, timing.warmups, line.answer);
  work +=
      fmt::format("--profile {}\n--pipeline-chunk {}\nknobs {}\n", !line.profile.empty(),
                  line.job.pipeline_chunk,
                  line.run.profile.empty() ? "" : fmt::to_string(fmt::join(line.job.pinned, " ")));
  const TraceOptions& tracing = line.run.tracing;
  work += fmt::format("--agree-every {}\n--fault-step {}\n--trace {}\n", tracing.agree_every,
                      tracing.fault_step.value_or(-1), !tracing.trace.empty());
  const SavingOptions& saving = line.saving;
  work += fmt::format(
      "--checkpoint-dir {}\n--checkpoint-every {}\n--checkpoint-epochs {}\n--resume {}\n",
      !saving.folder.empty(), saving.every_steps.value_or(-1), saving.every_epochs.value_or(-1),
      saving.resume);
  for (const Case& definition : cases) {
    work += definition.id + '\n';
    for (const char* key : {"shapes", "model_digest", "transport"}) {
      if (const auto* value = definition.params.if_contains(key))
        work += fmt::format("{} {}\n", key, results::plain_text(*value));
    }
  }
  require_same(ranks, work, "commands, cases, models or seeds");
}

void fit_to_machines(const Job& job, std::vector<Case>& cases, bool may_skip) {
  const MemoryBudget budget(job);
  for (Case& definition : cases) {
    if (const std::string lack = first_lack(job.ranks(), definition); !lack.empty()) {
      if (!may_skip) throw SharedFailure(ExitCode::bad_input, lack);
      definition.skip_reason = lack;
      continue;
    }
    if (const auto* data = definition.params.if_contains("data_digest"))
      require_same(job.ranks(), "the digest " + results::plain_text(*data), "data");
    const std::string shortage = budget.shortage(definition.memory_bytes);
    if (shortage.empty()) continue;
    if (!may_skip) {
      throw SharedFailure(ExitCode::bad_input,
                          fmt::format("{} is too large: {}", definition.id, shortage));
    }
    definition.skip_reason = shortage;
  }
}

/// Opens the folder, and defines the training anew with what its checkpoints have fixed.
std::unique_ptr<CheckpointPolicy> open_checkpoints(const Job& job, const CommandLine& line,
                                                   std::vector<Case>& cases) {
  if (line.saving.folder.empty()) return nullptr;
  if (cases.size() > 1) {
    throw SharedFailure(
        ExitCode::bad_input,
        fmt::format("--checkpoint-dir takes one training, but these flags give {}", cases.size()));
  }
  auto keeper = std::make_unique<CheckpointPolicy>(job.ranks(), line.saving);
  PlanEntry entry = line.entry.value();
  keeper->adopt_into(entry.axes);
  job.ranks().run_or_fail_all([&] { cases = cases_of(job, Plan{{entry}}, ""); });
  fit_to_machines(job, cases, false);
  return keeper;
}

void require_slowable(const PlantedSlowdown& slowdown, const std::vector<Case>& cases) {
  if (slowdown.where.empty()) return;
  const auto found = std::ranges::find(cases, results::without_home(slowdown.where), &Case::id);
  if (found == cases.end())
    results::bad_input("--plant-in: no case has the id {}; see run --list", slowdown.where);
  if (found->perform) results::bad_input("--plant-in: a training cannot be slowed");
}

ExitCode benchmark(const Job& job, const CommandLine& line) {
  const Ranks& ranks = job.ranks();
  Plan plan;
  std::vector<Case> cases;
  ranks.run_or_fail_all([&] {
    plan = line.entry ? Plan{{*line.entry}} : load_plan(line.subject);
    // The checkpoint will say how many workers there are, and the default may not suit these ranks.
    if (line.saving.resume && !line.list)
      plan.entries[0].axes.emplace("workers", boost::json::array(1, one_worker_per_rank));
    cases = cases_of(job, plan, line.filter);
    require_slowable(line.run.slowdown, cases);
  });
  require_same_work(ranks, line, cases);
  if (line.list) {
    ranks.on_root([&] {
      for (const Case& definition : cases) results::print(results::printable(definition.id) + '\n');
    });
    return ExitCode::ok;
  }
  require_safe_output(ranks, line, cases);
  boost::json::object context = describe_context(job, line.words);
  RunOptions run = line.run;
  ranks.on_root([&] {
    if (!run.advice) return;
    std::vector<boost::json::object> params(cases.size());
    std::ranges::transform(cases, params.begin(), &Case::params);
    results::prepare_advice(*run.advice, context, params);
  });
  fit_to_machines(job, cases, plan.built_in || line.may_skip);
  const std::unique_ptr<CheckpointPolicy> keeper = open_checkpoints(job, line, cases);
  run.keeper = keeper.get();
  if (keeper) keeper->share_warnings(context.at("warnings").as_object());

  std::set<std::string> told{""};
  for (const Case& definition : cases) {
    if (told.insert(definition.note).second) ranks.tell(definition.note);
  }
  if (std::ranges::any_of(plan.entries, [](const PlanEntry& entry) {
        return !entry.ranks.empty() || !entry.threads.empty();
      }))
    ranks.tell(
        "the plan's ranks and threads are for sweep; run takes those that it was launched with");
  for (const auto& warning : context.at("warnings").as_object())
    ranks.tell("warning: " + results::plain_text(warning.value()));
  return run_cases(job, cases, std::move(context), run);
}

ExitCode sweep(const Ranks& ranks, const CommandLine& line) {
  if (ranks.were_launched()) {
    throw SharedFailure(ExitCode::bad_input,
                        "sweep launches each point itself; start it without mpirun or srun, and "
                        "name that with --launcher");
  }
  const Plan plan = load_plan(line.subject);
  const SweepRequest request{
      line.words,  line.subject, plan.built_in, points_of(plan, line.job, line.sweep, line.filter),
      line.sweep,  line.job,     line.run.out,  line.run.resume,
      line.profile};
  if (line.list || line.sweep.dry_run) {
    print_launches(request, line.list);
    return ExitCode::ok;
  }
  Case all;
  for (const Point& point : request.points)
    std::ranges::copy(point.inputs, std::back_inserter(all.inputs));
  require_safe_output(ranks, line, {all});
  return run_sweep(ranks, request);
}

/// A tuner takes only the other tuner's part of the profile that it is to write.
JobOptions options_with_profile(const Job& job, const CommandLine& line) {
  const std::string& written = line.run.profile;
  std::error_code absent;
  const bool loads =
      written.empty() ? !line.profile.empty()
                      : job.ranks().is_root() && std::filesystem::is_regular_file(written, absent);
  if (job.ranks().max(loads ? 1 : 0) == 0) return job.options();
  MachineProfile profile = share_profile(job.ranks(), written.empty() ? line.profile : written);
  if (!written.empty()) profile.parts.erase(line.entry.value().kind->operation);
  return profiled_options(job, profile);
}

ExitCode diff_traces(const Ranks& ranks, const CommandLine& line) {
  require_safe_output(ranks, line, {});
  bool same = true;
  ranks.on_root([&] {
    const results::TraceComparison found = results::compare_traces(line.subject, line.other);
    const std::string& out = line.run.out;
    if (!out.empty()) results::write_file(out, results::format_json(found.findings));
    (out == results::standard_output ? results::print_aside : results::print)(found.text);
    same = found.same;
  });
  return ranks.max(same ? 0 : 1) == 0 ? ExitCode::ok : ExitCode::wrong;
}

}  // namespace

ExitCode run_command(const Ranks& ranks, const CommandLine& line) {
  require_same_work(ranks, line, {});
  if (!line.answer.empty()) {
    ranks.on_root([&] { results::print(line.answer); });
    return ExitCode::ok;
  }
  ranks.require_one_world();
  if (line.command == "inspect") {
    require_safe_output(ranks, line, {});
    bool whole = true;
    ranks.on_root([&] { whole = print_inspection(line); });
    return ranks.max(whole ? 0 : 1) == 0 ? ExitCode::ok : ExitCode::wrong;
  }
  if (line.command == "diff") return diff_traces(ranks, line);
  if (line.command == "sweep") return sweep(ranks, line);
  if (line.command == "accept") {
    require_safe_output(ranks, line, {});
    return accept_fleet(ranks, line.accept, line.job, line.run, line.words);
  }
  const Job unprofiled(ranks, line.job);
  const Job job(unprofiled, options_with_profile(unprofiled, line));
  if (!job.fleet().sharing.empty()) ranks.tell(job.fleet().sharing);
  if (line.command == "verify") {
    require_safe_output(ranks, line, {});
    return verify(job, describe_context(job, line.words), line.run.out);
  }
  if (line.command == "info") {
    require_safe_output(ranks, line, {});
    print_info(job, line);
    return ExitCode::ok;
  }
  if (line.command == "replay") {
    ReplayCase replay_case;
    ranks.run_or_fail_all([&] { replay_case = read_replay_case(line.subject); });
    require_same(ranks, fmt::format("one with the hash {:x}", replay_case.file_hash),
                 "replay cases");
    require_safe_output(ranks, line, {});
    return replay(job, replay_case, line.run.out);
  }
  return benchmark(job, line);
}

}  // namespace fusedstep::suite
