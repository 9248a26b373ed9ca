#include <utility>

#include <fusedstep/comm/broadcast.hpp>
#include <fusedstep/comm/plan/spec.hpp>

namespace fusedstep {

Broadcast::Broadcast(const Executor& executor, std::shared_ptr<Transport> transport,
                     ParameterList parameters, int root, const CopyOptions& options)
    : AllGather({.operation = detail::Operation::broadcast,
                 .parameters = std::move(parameters),
                 .options = detail::to_all_reduce_options(options),
                 .root = root},
                executor, std::move(transport)) {}

}  // namespace fusedstep
