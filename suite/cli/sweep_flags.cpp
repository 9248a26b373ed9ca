#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/cli/flag_groups.hpp>
#include <fusedstep/suite/cli/sweep_flags.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/job/knobs.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

void add_counts(CLI::App& command, const char* flag, const char* help, std::vector<int>& target,
                int most) {
  const auto take = [=, &target](const std::vector<std::string>& texts) {
    for (const std::string& text : texts)
      target.push_back(static_cast<int>(parse_count(text, flag, 1, most)));
  };
  command.add_option_function<std::vector<std::string>>(flag, take, help)
      ->type_name("N,...")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void take_shard(const std::string& text, SweepOptions& sweep) {
  const std::vector<std::string_view> parts = split(text, "/");
  if (parts.size() != 2) results::bad_input("--share: '{}' is not a share such as 3/8", text);
  sweep.shards = static_cast<int>(parse_count(parts[1], "--share", 1, Plan::max_points));
  sweep.shard = static_cast<int>(parse_count(parts[0], "--share", 1, sweep.shards));
}

}  // namespace

void add_sweep_flags(CLI::App& command, CommandLine& line) {
  add_plan_options(command, line,
                   "Keep the finished points that the report already holds, and launch the others");
  add_job_options(command, line);
  add_slowdown_options(command, line.run);
  command.remove_option(command.get_option("--plant-in"));
  SweepOptions& sweep = line.sweep;
  // Two of a job's flags have another meaning in a sweep.
  for (const char* flag : {"--threads", "--timeout"})
    command.remove_option(command.get_option(flag));
  add_text(
      command, "--launcher", "WORDS",
      "mpirun, srun or none, with any flags of its own, and perhaps {ranks} and {threads}. "
      "Default: srun in a SLURM job, else mpirun",
      [&](const std::string& text) { sweep.launcher = text; }, Repeated::last_wins);
  add_counts(command, "--ranks", "In place of the plan's (default 1)", sweep.ranks,
             Plan::max_ranks);
  add_counts(command, "--threads", "In place of the plan's (default: OMP_NUM_THREADS, or 1)",
             sweep.threads, max_threads);
  add_text(command, "--launches,--repeat", "N",
           fmt::format("Of each point (default {})", sweep.launches), [&](const std::string& text) {
             sweep.launches = static_cast<int>(parse_count(text, "--launches", 1, 1000));
           });
  add_text(
      command, "--timeout", "TIME",
      "A longer launch is ended, and fails (default 1 h; 0 for never)",
      [&](const std::string& text) { sweep.timeout = results::parse_duration(text, "--timeout"); },
      Repeated::last_wins);
  add_text(command, "--share", "I/N", "Only that share of the points, from 1/N to N/N; see merge",
           [&](const std::string& text) { take_shard(text, sweep); });
  command.add_flag("--dry-run", sweep.dry_run, "Print each point's command, and launch none");
}

void apply_sweep_defaults(const CLI::App& command, CommandLine& line) {
  SweepOptions& sweep = line.sweep;
  apply_plan_defaults(line, sweep.shards > 1 ? fmt::format("fusedstep-sweep-{}-of-{}.json",
                                                           sweep.shard, sweep.shards)
                                             : "fusedstep-sweep.json");
  const auto pass = [&](const std::string& flag, std::vector<std::string>& target) {
    const CLI::Option* const option = command.get_option(flag);
    if (option->empty() || option->results().back().empty()) return;
    target.push_back(option->get_expected_max() == 0 ? flag
                                                     : flag + '=' + option->results().back());
  };
  for (const char* flag : {"--seed", "--device", "--kernel-launcher", "--label", "--run-id",
                           "--always-stage", "--plant-fault", "--check"})
    pass(flag, sweep.flags);
  for (const Knob& knob : knobs()) {
    if (!knob.help.empty()) pass(knob.flag(), sweep.flags);
  }
  for (const char* flag : {"--samples", "--iters", "--warmup-iters", "--plant-slowdown"})
    pass(flag, sweep.timing_flags);
}

}  // namespace fusedstep::suite
