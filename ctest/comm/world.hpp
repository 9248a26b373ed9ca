#pragma once

#include <cstdint>
#include <memory>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::test {

enum class Link : std::uint8_t {
  messages,
  windows,
  /// Each of these splits every transfer into many.
  short_messages,
  small_windows
};

/// All ranks of this test: those of MPI if FUSEDSTEP_TEST_RANKS is set, else this process alone.
/// It is made once for each kind of link.
std::shared_ptr<Transport> world(Link link = Link::messages);

/// The same, with each rank pausing now and then, at moments of its own.
std::shared_ptr<Transport> delayed(std::shared_ptr<Transport> transport);

}  // namespace fusedstep::test
