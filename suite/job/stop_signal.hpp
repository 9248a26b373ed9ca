#pragma once

namespace fusedstep::suite {

/// From here on, SIGUSR1 and SIGTERM only set a flag.
void catch_stop_signals();

/// Whether this process has had one.
bool stop_was_signalled();

}  // namespace fusedstep::suite
