#pragma once

namespace fusedstep::suite {

/// Installs handlers that only set a flag, for SIGUSR1 and SIGTERM, and with `and_interrupt` also
/// for SIGINT.
void catch_stop_signals(bool and_interrupt = false);

/// Returns whether this process has received one of those signals.
bool stop_was_signalled();

}  // namespace fusedstep::suite
