// In place of wire.cpp, in a build without MPI.
#include <stdexcept>

#include <fusedstep/suite/accept/wire.hpp>

namespace fusedstep::suite {

struct Wire::State {};

Wire::Wire() { throw std::runtime_error("this build has no MPI"); }
Wire::~Wire() = default;

void Wire::post(int /*to*/, std::string /*text*/) {}
bool Wire::has_mail() { return false; }
std::optional<Wire::Letter> Wire::take() { return std::nullopt; }
bool Wire::swap(int /*peer*/, int /*step*/, const Words& /*out*/, const Words& /*in*/,
                const std::function<bool()>& /*give_up*/) {
  return false;
}

}  // namespace fusedstep::suite
