#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/cli/results/serve.hpp>

// For a node that lacks the libraries of MPI or of a GPU's driver, and so cannot load fusedstep.
int main(int argc, char** argv) {
  fusedstep::results::let_writes_fail();
  return fusedstep::suite::serve_results(argc, argv);
}
