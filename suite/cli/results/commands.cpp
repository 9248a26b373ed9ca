#include <algorithm>

#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/cli/results/commands.hpp>
#include <fusedstep/suite/cli/results/handlers.hpp>
#include <fusedstep/suite/cli/results/input_flags.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/job/failure.hpp>

namespace fusedstep::suite {
namespace {

int parse_and_run(int argc, const char* const* argv) {
  CLI::App app("Compares, follows, shows and exports reports.", "fusedstep");
  app.require_subcommand(1);
  ResultRequest request;
  OutputFlags output_flags;
  std::string name;
  for (const ResultCommand& command : result_commands()) {
    CLI::App& parser = *app.add_subcommand(std::string(command.name), std::string(command.help));
    parser.footer(fmt::format("Example:\n  fusedstep {}", command.example));
    parser.preparse_callback([&](std::size_t /*remaining*/) { name = command.name; });
    output_flags.add_to(parser, command.output);
    command.add_flags(parser, request);
  }
  if (const std::string help = parse_flags(app, argc, argv, name); !help.empty()) {
    results::print(help);
    return 0;
  }

  const ResultCommand& command = *std::ranges::find(result_commands(), name, &ResultCommand::name);
  validate_flags(request);
  request.outputs = output_flags.outputs(command.output);
  require_safe_outputs(request.outputs, command.output.kind);
  return command.run(request);
}

}  // namespace

std::span<const ResultCommand> result_commands() {
  using results::OutputKind;
  static const std::vector<ResultCommand> commands{
      {.name = "compare",
       .help = "The regression gate: judge new reports against a base",
       .example = "compare baseline.json tonight/ --relative-to auto --out junit.xml",
       .output = {.kind = OutputKind::comparison,
                  .formats = {Format::table, Format::json, Format::markdown, Format::junit}},
       .add_flags = add_compare_flags,
       .run = run_compare},
      {.name = "pin",
       .help = "Make reports the baseline of compare",
       .example = "pin tonight/ --out baseline.json",
       .output = {.kind = OutputKind::baseline,
                  .formats = {Format::json},
                  .default_path = "fusedstep-baseline.json",
                  .help = "The baseline to write or replace (default fusedstep-baseline.json)"},
       .add_flags = add_pin_flags,
       .run = run_pin},
      {.name = "merge",
       .help = "Join the reports of a sweep's shares",
       .example = "merge shares/ --out sweep.json",
       .output =
           {.kind = OutputKind::merged_sweep,
            .formats = {Format::json, Format::table},
            .default_path = "fusedstep-sweep.json",
            .help =
                "The whole sweep's report (default fusedstep-sweep.json); - for standard output"},
       .add_flags = add_report_paths,
       .run = run_merge},
      {.name = "history",
       .help = "Find the runs at which cases changed",
       .example = "history reports/ --by-host",
       .output = {.kind = OutputKind::history, .formats = {Format::table, Format::json}},
       .add_flags = add_history_flags,
       .run = run_history},
      {.name = "report",
       .help = "Write a page with findings and charts",
       .example = "report reports/ --out index.html",
       .output = {.kind = OutputKind::page,
                  .formats = {Format::html},
                  .default_path = "fusedstep-report.html",
                  .help = "The page (default fusedstep-report.html); - for standard output"},
       .add_flags = add_page_flags,
       .run = run_page},
      {.name = "export",
       .help = "Write reports as CSV, or as Google Benchmark's JSON",
       .example = "export reports/ --out all.csv",
       .output = {.kind = OutputKind::exported, .formats = {Format::csv, Format::benchmark}},
       .add_flags = add_report_paths,
       .run = run_export}};
  return commands;
}

int run_result_command(int argc, const char* const* argv) {
  try {
    return parse_and_run(argc, argv);
  } catch (const std::exception& error) {
    const SharedFailure failure = classify(error);
    print_notice(fmt::format("error: {}", failure.what()));
    return static_cast<int>(failure.code());
  }
}

}  // namespace fusedstep::suite
