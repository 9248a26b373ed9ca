#include <fmt/core.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/trace.hpp>
#include <fusedstep/suite/accept/accept.hpp>
#include <fusedstep/suite/cli/command_table.hpp>
#include <fusedstep/suite/cli/commands.hpp>
#include <fusedstep/suite/cli/profiled_job.hpp>
#include <fusedstep/suite/cli/safe_outputs.hpp>
#include <fusedstep/suite/cli/same_work.hpp>
#include <fusedstep/suite/job/context.hpp>
#include <fusedstep/suite/replay/replay.hpp>
#include <fusedstep/suite/reproduce/input_search.hpp>
#include <fusedstep/suite/reproduce/reproduction.hpp>
#include <fusedstep/suite/sweep/sweep.hpp>
#include <fusedstep/suite/sweep/sweep_devices.hpp>
#include <fusedstep/suite/verify/verify.hpp>

namespace fusedstep::suite {

using results::OutputKind;

ExitCode run_command(const Ranks& ranks, const CommandLine& line) {
  require_same_work(ranks, line, {});
  if (!line.answer.empty()) {
    ranks.on_root([&] { results::print(line.answer); });
    return ExitCode::ok;
  }
  ranks.require_one_world();
  return line.command->run(ranks, line);
}

ExitCode run_sweep_command(const Ranks& ranks, const CommandLine& line) {
  if (ranks.were_launched()) {
    throw SharedFailure(ExitCode::bad_input,
                        "sweep launches each point itself; start it without mpirun or srun, and "
                        "name that with --launcher");
  }
  const Plan plan = load_plan(line.subject);
  JobOptions job = line.job;
  job.device = devices_of_sweep(ranks, job);
  const SweepRequest request{.command = line.words,
                             .plan_name = line.subject,
                             .plan_is_built_in = plan.built_in,
                             .points = points_of(plan, job, line.sweep, line.filter),
                             .options = line.sweep,
                             .job = job,
                             .out = line.run.out,
                             .keep_earlier_out = line.run.keep_earlier_out,
                             .resume = line.run.resume,
                             .profile = line.profile};
  if (line.list || line.sweep.dry_run) {
    print_launches(request, line.list);
    return ExitCode::ok;
  }
  CommandFiles files;
  for (const Point& point : request.points)
    files.inputs.insert(files.inputs.end(), point.inputs.begin(), point.inputs.end());
  require_safe_outputs(ranks, line, files);
  return run_sweep(ranks, request);
}

ExitCode run_replay_command(const Ranks& ranks, const CommandLine& line) {
  const ProfiledJob job(ranks, line);
  ReplayCase replay_case;
  ranks.run_or_fail_all([&] { replay_case = read_replay_case(line.subject); });
  require_same(ranks, fmt::format("one with the hash {:x}", replay_case.file_hash), "replay cases");
  require_safe_outputs(ranks, line, {.out_kind = OutputKind::replay_outcome});
  return replay(job.get(), replay_case, line.run.out);
}

ExitCode run_reproduce_command(const Ranks& ranks, const CommandLine& line) {
  Record record;
  ranks.run_or_fail_all([&] { record = read_record(line.subject, line.filter, line.reproduce); });
  if (line.list) {
    ranks.on_root([&] {
      for (const RecordedCase& one : record.cases)
        results::print(results::printable(one.id) + '\n');
    });
    return ExitCode::ok;
  }
  require_same(ranks, fmt::format("--transport {}\n{}", line.job.transport, describe_work(record)),
               "files to reproduce");
  const ProfiledJob job(ranks, line);
  InputSearch search(line.reproduce);
  ranks.run_or_fail_all([&] { search.locate_inputs(record); });
  Reproduction reproduction(job.get(), record, !line.run.out.empty());
  require_safe_outputs(
      ranks, line,
      {.inputs = reproduction.inputs(), .checkpoint_folder = record.checkpoint_folder});
  return reproduction.run(line.words, line.run.out);
}

ExitCode run_verify_command(const Ranks& ranks, const CommandLine& line) {
  const ProfiledJob job(ranks, line);
  require_safe_outputs(ranks, line);
  return verify(job.get(), describe_context(job.get(), line.words), line.run.out);
}

ExitCode run_accept_command(const Ranks& ranks, const CommandLine& line) {
  require_safe_outputs(ranks, line);
  return accept_fleet(ranks, line.accept, line.job, line.run, line.words);
}

ExitCode run_diff_command(const Ranks& ranks, const CommandLine& line) {
  require_safe_outputs(ranks, line, {.out_kind = OutputKind::trace_difference});
  bool same = true;
  ranks.on_root([&] {
    const results::TraceComparison found = results::compare_traces(line.subject, line.other);
    const std::string& out = line.run.out;
    if (!out.empty()) results::write_file(out, results::format_json(found.findings));
    (out == results::standard_output ? results::print_to_stderr : results::print)(found.text);
    same = found.same;
  });
  return ranks.max(same ? 0 : 1) == 0 ? ExitCode::ok : ExitCode::wrong;
}

ExitCode run_inspect_command(const Ranks& ranks, const CommandLine& line) {
  require_safe_outputs(ranks, line,
                       {.out_kind = OutputKind::inspection, .checkpoint_folder = line.subject});
  bool whole = true;
  ranks.on_root([&] { whole = print_inspection(line); });
  return ranks.max(whole ? 0 : 1) == 0 ? ExitCode::ok : ExitCode::wrong;
}

}  // namespace fusedstep::suite
