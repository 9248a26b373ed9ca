#include <algorithm>
#include <cfenv>
#include <cstdio>

#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/cli/commands.hpp>
#include <fusedstep/suite/cli/results/commands.hpp>
#include <fusedstep/suite/job/stop_signal.hpp>

namespace fusedstep::suite {
namespace {

ExitCode run_program(int argc, const char* const* argv) {
  if (argc > 1 && std::ranges::count(result_commands(), argv[1], &ResultCommand::name) > 0)
    return static_cast<ExitCode>(run_result_command(argc, argv));
  if (argc == 4 && argv[1] == probe_command) return serve_probe(argv[2], argv[3]);
  Ranks ranks;
  try {
    CommandLine line;
    ranks.run_or_fail_all([&] { line = parse_command_line(argc, argv); });
    if (!line.saving.folder.empty()) catch_stop_signals();
    ranks.connect(line.job.timeout, line.job.always_stage);
    return run_command(ranks, line);
  } catch (const SharedFailure& failure) {
    ranks.print_from_root(std::string("error: ") + failure.what());
    return failure.code();
  } catch (const std::exception& error) {
    return ranks.report_and_abort(error);
  }
}

}  // namespace
}  // namespace fusedstep::suite

int main(int argc, char** argv) {
  // Linking with -ffast-math makes a program start with subnormals flushed.
  static_cast<void>(std::fesetenv(FE_DFL_ENV));
  fusedstep::results::ignore_write_signals();
  try {
    return static_cast<int>(fusedstep::suite::run_program(argc, argv));
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "fusedstep: error: %s\n", error.what()));
    return static_cast<int>(fusedstep::suite::ExitCode::failure);
  }
}
