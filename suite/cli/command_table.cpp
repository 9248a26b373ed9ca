#include <fmt/format.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/cli/accept_flags.hpp>
#include <fusedstep/suite/cli/case_flags.hpp>
#include <fusedstep/suite/cli/command_table.hpp>
#include <fusedstep/suite/cli/commands.hpp>
#include <fusedstep/suite/cli/flag_groups.hpp>
#include <fusedstep/suite/cli/reproduce_flags.hpp>
#include <fusedstep/suite/cli/results/commands.hpp>
#include <fusedstep/suite/cli/sweep_flags.hpp>

namespace fusedstep::suite {
namespace {

void add_run_flags(CLI::App& command, CommandLine& line) {
  add_plan_options(
      command, line,
      "Keep the right and the wrong cases that the report already holds, and run the others");
  add_slowdown_options(command, line.run);
  add_google_benchmark_options(command, line);
  add_job_options(command, line);
}

void apply_run_defaults(const CLI::App& /*command*/, CommandLine& line) {
  apply_plan_defaults(line, "fusedstep-report.json");
}

void add_replay_flags(CLI::App& command, CommandLine& line) {
  command.add_option("case", line.subject, "A replay case, as JSON")->required();
  add_job_options(command, line);
}

void add_diff_flags(CLI::App& command, CommandLine& line) {
  command.add_option("first", line.subject, "A file from train --trace")->required();
  command.add_option("second", line.other, "Another")->required();
  add_job_options(command, line);
}

void add_inspect_flags(CLI::App& command, CommandLine& line) {
  command.add_option("file", line.subject, "A checkpoint, or a folder of them")->required();
  command.add_flag("--json", line.json, "Print JSON");
  add_job_options(command, line);
}

void add_info_flags(CLI::App& command, CommandLine& line) {
  command.add_flag("--json", line.json, "Print JSON");
  command.add_option("--model", line.subject,
                     "Print this model's names and shapes as JSON instead");
  add_job_options(command, line);
}

/// For a command that can print its JSON itself, `--out -` means `--json`.
void print_json_for_standard_output(const CLI::App& /*command*/, CommandLine& line) {
  if (line.run.out != results::standard_output) return;
  line.run.out.clear();
  line.json = true;
}

/// Adds the kinds of case whose name has two words, or else those whose name has one.
void add_case_commands(std::vector<Subcommand>& table, bool two_words) {
  for (const CaseKind& kind : case_kinds()) {
    if ((kind.name.find(' ') != std::string_view::npos) != two_words) continue;
    table.push_back(
        {.name = kind.name,
         .help = kind.help,
         .example = kind.example,
         .add_flags = [&](CLI::App& app, CommandLine& line) { add_case_flags(app, kind, line); },
         .apply_defaults = [&](const CLI::App& app,
                               CommandLine& line) { apply_case_defaults(app, kind, line); },
         .run = run_benchmarks});
  }
}

std::vector<Subcommand> make_command_table() {
  std::vector<Subcommand> table{{.name = "run",
                                 .help = "The main job: check, time and report a plan's cases",
                                 .example = "mpirun -n 2 fusedstep run --out report.json",
                                 .add_flags = add_run_flags,
                                 .apply_defaults = apply_run_defaults,
                                 .run = run_benchmarks}};
  add_case_commands(table, false);
  table.push_back({.name = "tune",
                   .help = "Search for a rate, a batch, or this machine's best settings",
                   .example = "fusedstep tune lr"});
  add_case_commands(table, true);
  const std::vector<Subcommand> others{
      {.name = "sweep",
       .help = "Launch a plan's cases over ranks and threads",
       .example = "fusedstep sweep strong_scaling --launches 3 --out strong.json",
       .add_flags = add_sweep_flags,
       .apply_defaults = apply_sweep_defaults,
       .run = run_sweep_command},
      {.name = "replay",
       .help = "Run explicit tensors through the real kernels and collectives",
       .example = "fusedstep replay ctest/vectors/optim-adamw.json",
       .add_flags = add_replay_flags,
       .apply_defaults = print_json_for_standard_output,
       .run = run_replay_command},
      {.name = "reproduce",
       .help = "Run the cases of a report or a checkpoint again, and compare their bits",
       .example = "mpirun -n 2 fusedstep reproduce report.json --data ~/fashion-mnist",
       .add_flags = add_reproduce_flags,
       .apply_defaults = apply_reproduce_defaults,
       .run = run_reproduce_command},
      {.name = "verify",
       .help = "Check this machine against the reference and the published digests",
       .example = "srun --mpi=pmix fusedstep verify",
       .add_flags = add_job_options,
       .run = run_verify_command},
      {.name = "accept",
       .help = "Find the wrong, slow and silent hosts and links of an allocation",
       .example = "salloc -N 64 --exclusive --no-kill fusedstep accept --duration 1h",
       .add_flags = add_accept_flags,
       .apply_defaults = apply_accept_defaults,
       .run = run_accept_command},
      {.name = "diff",
       .help = "Find where the traces of two trainings part",
       .example = "fusedstep diff one.trace other.trace",
       .add_flags = add_diff_flags,
       .run = run_diff_command},
      {.name = "inspect",
       .help = "Describe and check a checkpoint",
       .example = "fusedstep inspect checkpoints/step_00000100.h5",
       .add_flags = add_inspect_flags,
       .apply_defaults = print_json_for_standard_output,
       .run = run_inspect_command},
      {.name = "info",
       .help = "Describe this machine and what this build offers",
       .example = "fusedstep info",
       .add_flags = add_info_flags,
       .apply_defaults = print_json_for_standard_output,
       .run = run_info_command}};
  table.insert(table.end(), others.begin(), others.end());
  // The commands that read reports have a table and a parser of their own, which need no MPI.
  for (const ResultCommand& command : result_commands())
    table.push_back({.name = command.name, .help = command.help, .example = command.example});
  return table;
}

}  // namespace

const std::vector<Subcommand>& command_table() {
  static const std::vector<Subcommand> table = make_command_table();
  return table;
}

}  // namespace fusedstep::suite
