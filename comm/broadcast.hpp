#pragma once

#include <fusedstep/comm/all_gather.hpp>

namespace fusedstep {

/// An all-gather in which one rank owns every tensor. The others pass on what it sends, so that it
/// sends about twice the message however many they are.
class Broadcast : public AllGather {
 public:
  Broadcast(const Executor& executor, std::shared_ptr<Transport> transport,
            ParameterList parameters, int root = 0, const CopyOptions& options = {});
};

}  // namespace fusedstep
