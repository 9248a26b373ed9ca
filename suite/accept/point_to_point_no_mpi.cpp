// A build without MPI compiles this file in place of point_to_point.cpp.
#include <stdexcept>

#include <fusedstep/suite/accept/point_to_point.hpp>

namespace fusedstep::suite {

struct PointToPoint::State {};

PointToPoint::PointToPoint() { throw std::runtime_error("this build has no MPI"); }
PointToPoint::~PointToPoint() = default;

void PointToPoint::send(int /*to*/, std::string /*text*/) {}
bool PointToPoint::has_message() { return false; }
std::optional<PointToPoint::Message> PointToPoint::try_receive() { return std::nullopt; }
bool PointToPoint::send_receive(int /*peer*/, int /*step*/, const SharedBuffer& /*out*/,
                                const SharedBuffer& /*in*/,
                                const std::function<bool()>& /*should_stop*/) {
  return false;
}

}  // namespace fusedstep::suite
