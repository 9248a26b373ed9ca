#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/cli/command_table.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

/// Adds a row of the table to the parser. If parsing comes to that command, it sets `line.command`
/// and `name`.
void add_command(CLI::App& app, const Subcommand& row, CommandLine& line, std::string& name) {
  const std::vector<std::string_view> words = split(row.name, " ");
  CLI::App& parent = words.size() > 1 ? *app.get_subcommand(std::string(words.front())) : app;
  parent.require_subcommand(0, 1);
  CLI::App& command = *parent.add_subcommand(std::string(words.back()), std::string(row.help));
  command.footer(fmt::format("Example:\n  {}", row.example));
  command.preparse_callback([&row, &line, &name](std::size_t /*left*/) {
    line.command = &row;
    name = row.name;
  });
  if (row.add_flags) row.add_flags(command, line);
}

/// Returns the names of the commands within `app`, which is the program or `tune`.
std::string commands_of(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return fmt::to_string(fmt::join(names, ", "));
}

/// Refuses an unknown command in `words[at]` with a suggestion, which the parser would not give.
void require_known_command(const CLI::App& app, const std::vector<std::string>& words,
                           std::size_t at) {
  if (at >= words.size() || words[at].starts_with('-') || app.get_subcommands({}).empty()) return;
  const auto named =
      app.get_subcommands([&](const CLI::App* one) { return one->get_name() == words[at]; });
  if (named.empty())
    detail::refuse_unknown(at == 1 ? "command" : "tuner", words[at], commands_of(app));
  require_known_command(*named[0], words, at + 1);
}

/// Returns the parser of the command that was given. Refuses a line that has none.
const CLI::App& given_command(const CLI::App& app, const CommandLine& line) {
  const CLI::App* command = &app;
  while (!command->get_subcommands().empty()) command = command->get_subcommands().front();
  if (line.command != nullptr && line.command->run != nullptr) return *command;
  if (command == &app || command->get_subcommands({}).empty())
    bad_input("give a command: {}; {}", commands_of(app), see_help(""));
  bad_input("give a tuner: {}; {}", commands_of(*command), see_help(command->get_name()));
}

void require_findable_fault(const CommandLine& line) {
  const bool strikes_later = line.run.tracing.fault_step.has_value();
  if (strikes_later && !line.job.faulty_rank) bad_input("--fault-step needs --plant-fault");
  if (line.job.faulty_rank && line.run.checks == 0 && !strikes_later)
    bad_input("--plant-fault needs the check that -c 0 turns off");
}

}  // namespace

CommandLine parse_command_line(int argc, const char* const* argv) {
  CommandLine line;
  line.words.assign(argv, argv + argc);
  CLI::App app("Checks and times what follows the backward pass of data-parallel training.",
               "fusedstep");
  app.set_version_flag("--version", fmt::format("fusedstep {}", build::version));
  app.footer(
      "Exit codes: 0 fine, 1 wrong result, 2 bad usage or input, 3 regression, 4 run-time failure, "
      "75 saved and stopped.");
  std::string name;
  for (const Subcommand& row : command_table()) add_command(app, row, line, name);

  require_known_command(app, line.words, 1);
  line.answer = parse_flags(app, argc, argv, name);
  if (!line.answer.empty()) return line;
  const CLI::App& command = given_command(app, line);
  require_findable_fault(line);

  const bool has_own_out = !line.run.out.empty();
  if (line.run.out == "-") line.run.out = results::standard_output;
  if (line.command->apply_defaults) line.command->apply_defaults(command, line);
  line.run.keep_earlier_out = !has_own_out && !line.run.resume;
  return line;
}

}  // namespace fusedstep::suite
