#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/cli/sweep_flags.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/job/knobs.hpp>
#include <fusedstep/suite/plans/plan.hpp>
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

void take_share(const std::string& text, SweepOptions& sweep) {
  const std::vector<std::string_view> parts = split(text, "/");
  if (parts.size() != 2) results::bad_input("--share: '{}' is not a share such as 3/8", text);
  sweep.shares = static_cast<int>(parse_count(parts[1], "--share", 1, Plan::max_points));
  sweep.share = static_cast<int>(parse_count(parts[0], "--share", 1, sweep.shares));
}

}  // namespace

void add_sweep_flags(CLI::App& command, SweepOptions& sweep) {
  for (const char* flag : {"--threads", "--timeout"})
    command.remove_option(command.get_option(flag));
  add_text(
      command, "--launcher", "WORDS",
      "mpirun, srun or none, with any flags of its own, and perhaps {ranks} and {threads}. "
      "Default: srun in a SLURM job, else mpirun",
      [&](const std::string& text) { sweep.launcher = text; }, Repeated::last_holds);
  add_counts(command, "--ranks", "In place of the plan's (default 1)", sweep.ranks,
             Plan::max_ranks);
  add_counts(command, "--threads", "In place of the plan's (default: OMP_NUM_THREADS, or 1)",
             sweep.threads, max_threads);
  add_text(command, "--launches,--repeat", "N", "Of each point (default 1)",
           [&](const std::string& text) {
             sweep.launches = static_cast<int>(parse_count(text, "--launches", 1, 1000));
           });
  add_text(
      command, "--timeout", "TIME",
      "A longer launch is ended, and fails (default 1 h; 0 for never)",
      [&](const std::string& text) { sweep.timeout = results::parse_duration(text, "--timeout"); },
      Repeated::last_holds);
  add_text(command, "--share", "I/N", "Only that share of the points, from 1/N to N/N; see merge",
           [&](const std::string& text) { take_share(text, sweep); });
  command.add_flag("--dry-run", sweep.dry_run, "Print each point's command, and launch none");
}

void collect_passed_flags(const CLI::App& command, SweepOptions& sweep) {
  const auto pass = [&](const std::string& flag, std::vector<std::string>& target) {
    const CLI::Option* const option = command.get_option(flag);
    if (option->empty() || option->results().back().empty()) return;
    target.push_back(option->get_expected_max() == 0 ? flag
                                                     : flag + '=' + option->results().back());
  };
  for (const char* flag :
       {"--seed", "--device", "--label", "--run-id", "--always-stage", "--plant-fault", "--check"})
    pass(flag, sweep.flags);
  for (const Knob& knob : knobs()) {
    if (!knob.help.empty()) pass("--" + dashed(knob.name), sweep.flags);
  }
  for (const char* flag : {"--samples", "--iters", "--warmup-iters"})
    pass(flag, sweep.timing_flags);
}

}  // namespace fusedstep::suite
