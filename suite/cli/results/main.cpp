#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/cli/results/commands.hpp>

// The program fusedstep-results has only the commands that read reports. It runs on nodes that lack
// the MPI or GPU libraries that fusedstep links.
int main(int argc, char** argv) {
  fusedstep::results::ignore_write_signals();
  return fusedstep::suite::run_result_command(argc, argv);
}
