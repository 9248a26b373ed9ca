#pragma once

// A strict imitation of the NCCL calls that the transport makes, on the emulated GPU and over MPI's
// world. A group reaches the stream only after it has been polled for, nothing is buffered, and the
// two ends of a message must have one length.
namespace fusedstep::test {

/// Makes the next group hang, and its communicator report an error while it runs.
void break_next_nccl_group();

/// These count the groups and the aborts of this process so far.
int nccl_groups();
int nccl_aborts();

}  // namespace fusedstep::test
