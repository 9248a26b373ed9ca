#pragma once

#include <cstdint>
#include <memory>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::test {

/// All ranks of this test: those of MPI if FUSEDSTEP_TEST_RANKS is set, else this process alone.
std::shared_ptr<Transport> world(std::int64_t max_message_bytes = 1 << 30);

}  // namespace fusedstep::test
