#include <csignal>
#include <cstdio>

#include <fusedstep/suite/cli/commands.hpp>
#include <fusedstep/suite/job/stop_signal.hpp>

namespace fusedstep::suite {
namespace {

ExitCode run_program(int argc, const char* const* argv) {
  Ranks ranks;
  try {
    CommandLine line;
    ranks.agree([&] { line = parse_command_line(argc, argv); });
    if (!line.saving.folder.empty()) catch_stop_signals();
    ranks.connect(line.job.timeout, line.job.always_stage);
    return run_command(ranks, line);
  } catch (const SharedFailure& failure) {
    ranks.tell(std::string("error: ") + failure.what());
    return failure.code();
  } catch (const std::exception& error) {
    return ranks.abandon(error);
  }
}

}  // namespace
}  // namespace fusedstep::suite

int main(int argc, char** argv) {
  // A reader of the output that leaves early must not cost the report.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  // A write beyond the limit on a file's size is to fail like any other.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    return static_cast<int>(fusedstep::suite::run_program(argc, argv));
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "fusedstep: error: %s\n", error.what()));
    return static_cast<int>(fusedstep::suite::ExitCode::failure);
  }
}
