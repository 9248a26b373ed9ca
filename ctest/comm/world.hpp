#pragma once

#include <cstdint>
#include <memory>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::test {

enum class Link : std::uint8_t {
  messages,
  windows,
  /// Each of the next two splits every transfer into many.
  short_messages,
  small_windows
};

/// Returns a transport for all ranks of this test: those of MPI if FUSEDSTEP_TEST_RANKS is set,
/// else this process alone. It is made once for each kind of link.
std::shared_ptr<Transport> world(Link link = Link::messages);

/// Wraps a transport so that each rank pauses now and then, at its own random moments.
std::shared_ptr<Transport> delayed(std::shared_ptr<Transport> transport);

}  // namespace fusedstep::test
