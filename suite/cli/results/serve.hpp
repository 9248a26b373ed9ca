#pragma once

namespace fusedstep::suite {

/// Runs one of `result_commands`, and returns the exit code. It prints its own errors.
int serve_results(int argc, const char* const* argv);

}  // namespace fusedstep::suite
