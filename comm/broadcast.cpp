#include <utility>

#include <fusedstep/comm/broadcast.hpp>
#include <fusedstep/comm/plan/spec.hpp>

namespace fusedstep {

Broadcast::Broadcast(const Executor& executor, std::shared_ptr<Transport> transport,
                     ParameterList parameters, int root, const CopyOptions& options)
    : AllGather(
          {detail::Operation::broadcast, std::move(parameters), detail::in_full(options), {}, root},
          executor, std::move(transport)) {}

}  // namespace fusedstep
