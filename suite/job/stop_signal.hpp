#pragma once

namespace fusedstep::suite {

/// From here on, SIGUSR1 and SIGTERM, and on request SIGINT, only set a flag.
void catch_stop_signals(bool and_interrupt = false);

/// Whether this process has had one.
bool stop_was_signalled();

}  // namespace fusedstep::suite
