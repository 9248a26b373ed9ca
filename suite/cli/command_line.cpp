#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/cli/accept_flags.hpp>
#include <fusedstep/suite/cli/advice_flags.hpp>
#include <fusedstep/suite/cli/command_line.hpp>
#include <fusedstep/suite/cli/flag_groups.hpp>
#include <fusedstep/suite/cli/results/commands.hpp>
#include <fusedstep/suite/cli/sweep_flags.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;

CLI::App& add_command(CLI::App& app, std::string_view name, std::string_view help,
                      std::string_view example, CommandLine& line) {
  CLI::App& command = *app.add_subcommand(std::string(split(name, " ").back()), std::string(help));
  command.footer(fmt::format("Example:\n  {}", example));
  command.preparse_callback([&line, name](std::size_t /*left*/) { line.command = name; });
  return command;
}

CLI::App& add_plan_command(CLI::App& app, std::string_view name, std::string_view help,
                           std::string_view example, CommandLine& line) {
  CLI::App& command = add_command(app, name, help, example, line);
  command.add_option(
      "plan", line.subject,
      fmt::format("A plan file, or one of {} (default: the first)", built_in_plan_names()));
  command.add_option("--filter", line.filter,
                     "Only cases whose id contains this regular expression");
  command.add_flag("--list", line.list, "Print the ids of the cases, and run none");
  command.add_flag(
      "--resume", line.run.resume,
      name == "run"
          ? "Keep the right and the wrong cases that the report already holds, and run the others"
          : "Keep the finished points that the report already holds, and launch the others");
  add_timing_options(command, line.run);
  return command;
}

void add_case_commands(CLI::App& app, CommandLine& line, json::object& axes, SizeSweep& sweep) {
  CLI::App* tune = nullptr;
  for (const CaseKind& kind : case_kinds()) {
    const bool is_tuner = kind.name.starts_with("tune ");
    if (is_tuner && tune == nullptr) {
      tune =
          &add_command(app, "tune", "Search for a rate, a batch, or this machine's best settings",
                       "fusedstep tune lr", line);
      tune->require_subcommand(0, 1);
    }
    CLI::App& command =
        add_command(is_tuner ? *tune : app, kind.name, kind.help, kind.example, line);
    for (const Parameter& parameter : kind.parameters) add_parameter(command, parameter, axes);
    // For the launches of a built-in plan's sweep.
    command.add_flag("--may-skip", line.may_skip)->group("");
    if (kind.name == "comm") sweep.add_options(command);
    if (kind.name == "step") add_advice_options(command, line.run.advice);
    if (kind.name == "train") {
      add_saving_options(command, line.saving);
      add_trace_options(command, line.run.tracing);
    }
    (kind.trains ? add_check_option : add_timing_options)(command, line.run);
    if (!kind.trains && !is_tuner) add_slowdown_options(command, line.run);
    if (is_tuner) add_job_options(command, line);
  }
}

void add_commands(CLI::App& app, CommandLine& line, json::object& axes, SizeSweep& sizes) {
  add_slowdown_options(
      add_plan_command(app, "run", "The main job: check, time and report a plan's cases",
                       "mpirun -n 2 fusedstep run --out report.json", line),
      line.run);
  add_case_commands(app, line, axes, sizes);
  CLI::App& sweep =
      add_plan_command(app, "sweep", "Launch a plan's cases over ranks and threads",
                       "fusedstep sweep strong_scaling --launches 3 --out strong.json", line);

  add_command(app, "replay", "Run explicit tensors through the real kernels and collectives",
              "fusedstep replay ctest/vectors/optim-adamw.json", line)
      .add_option("case", line.subject, "A replay case, as JSON")
      ->required();

  add_command(app, "verify", "Check this machine against the reference and the published digests",
              "srun --mpi=pmix fusedstep verify", line);

  CLI::App& accept =
      add_command(app, "accept", "Find the wrong, slow and silent hosts and links of an allocation",
                  "salloc -N 64 --exclusive --no-kill fusedstep accept --duration 1h", line);

  CLI::App& diff = add_command(app, "diff", "Find where the traces of two trainings part",
                               "fusedstep diff one.trace other.trace", line);
  diff.add_option("first", line.subject, "A file from train --trace")->required();
  diff.add_option("second", line.other, "Another")->required();

  CLI::App& inspect = add_command(app, "inspect", "Describe and check a checkpoint",
                                  "fusedstep inspect checkpoints/step_00000100.h5", line);
  inspect.add_option("file", line.subject, "A checkpoint, or a folder of them")->required();
  inspect.add_flag("--json", line.json, "Print JSON");

  CLI::App& info = add_command(app, "info", "Describe this machine and what this build offers",
                               "fusedstep info", line);
  info.add_flag("--json", line.json, "Print JSON");
  info.add_option("--model", line.subject, "Print this model's names and shapes as JSON instead");

  for (CLI::App* command : app.get_subcommands({})) {
    if (command->get_name() != "tune") add_job_options(*command, line);
  }
  add_sweep_flags(sweep, line.sweep);
  add_accept_flags(accept, line);
  // Only to be listed: these have a parser of their own.
  for (const ResultCommand& command : result_commands())
    add_command(app, command.name, command.help, command.example, line);
}

void settle_defaults(CommandLine& line) {
  if (line.run.out == "-") line.run.out = results::standard_output;
  const bool strikes_later = line.run.tracing.fault_step.has_value();
  if (strikes_later && !line.job.faulty_rank) bad_input("--fault-step needs --plant-fault");
  if (line.job.faulty_rank && line.run.checks == 0 && !strikes_later)
    bad_input("--plant-fault needs the check that -c 0 turns off");
  if (line.command == "run" || line.command == "sweep") {
    if (line.subject.empty()) line.subject = "quick";
    const SweepOptions& sweep = line.sweep;
    const std::string share =
        sweep.shares > 1 ? fmt::format("-{}-of-{}", sweep.share, sweep.shares) : "";
    if (line.run.out.empty() && !line.list)
      line.run.out =
          fmt::format("fusedstep-{}{}.json", line.command == "run" ? "report" : "sweep", share);
  }
  // These can print their JSON themselves.
  if ((line.command == "info" || line.command == "inspect" || line.command == "replay") &&
      line.run.out == results::standard_output) {
    line.run.out.clear();
    line.json = true;
  }
}

/// Of `app`, which is the program or `tune`.
std::string commands_of(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return fmt::to_string(fmt::join(names, ", "));
}

void require_known_command(const CLI::App& app, const std::vector<std::string>& words,
                           std::size_t at) {
  if (at >= words.size() || words[at].starts_with('-') || app.get_subcommands({}).empty()) return;
  const auto named =
      app.get_subcommands([&](const CLI::App* one) { return one->get_name() == words[at]; });
  if (named.empty())
    detail::refuse_unknown(at == 1 ? "command" : "tuner", words[at], commands_of(app));
  require_known_command(*named[0], words, at + 1);
}

/// The tuners of the machine write a profile, and take many short trials.
void settle_tuner(const CLI::App& command, CommandLine& line) {
  line.run.profile = line.profile.empty() ? "fusedstep-profile.json" : line.profile;
  if (line.profile.empty()) line.default_outputs.push_back(line.run.profile);
  if (command.count("--samples") == 0) line.run.timing.samples = 3;
}

}  // namespace

CommandLine parse_command_line(int argc, const char* const* argv) {
  CommandLine line;
  line.words.assign(argv, argv + argc);
  json::object axes;
  SizeSweep sweep;
  CLI::App app("Checks and times what follows the backward pass of data-parallel training.",
               "fusedstep");
  app.set_version_flag("--version", fmt::format("fusedstep {}", build::version));
  app.footer(
      "Exit codes: 0 fine, 1 wrong result, 2 bad usage or input, 3 regression, 4 run-time failure, "
      "75 saved and "
      "stopped.");
  app.require_subcommand(0, 1);
  add_commands(app, line, axes, sweep);

  require_known_command(app, line.words, 1);
  line.answer = parse_flags(app, argc, argv, line.command);
  if (!line.answer.empty()) return line;
  if (line.command.empty()) bad_input("give a command: {}; {}", commands_of(app), see_help(""));
  const CLI::App& command = *app.get_subcommands().front();
  if (line.command == "tune")
    bad_input("give a tuner: {}; {}", commands_of(command), see_help("tune"));
  if (line.command == "sweep") collect_passed_flags(command, line.sweep);
  const bool has_own_out = !line.run.out.empty();
  if (line.command == "accept") settle_accept_defaults(command, line);

  settle_defaults(line);
  if (!has_own_out && !line.run.out.empty() && !line.run.resume)
    line.default_outputs.push_back(line.run.out);
  if (line.command == "comm") sweep.fill(axes);
  if (line.command == "checkpoint") axes.emplace("op", json::array{"write", "read"});
  require_errors_for_advice(line.run.advice, axes, line.run.checks);
  fill_codecs(axes, line.run.advice.has_value());
  for (const CaseKind& kind : case_kinds()) {
    if (kind.name != line.command) continue;
    line.entry = PlanEntry{&kind, axes};
    if (kind.writes_profile()) settle_tuner(*command.get_subcommands().front(), line);
  }
  return line;
}

}  // namespace fusedstep::suite
