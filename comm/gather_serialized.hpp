#pragma once

#include <string>

#include <fusedstep/comm/transport.hpp>
#include <fusedstep/kernels/core/serializer.hpp>

namespace fusedstep::detail {

/// Collective. Gathers a value of any size from each rank, and then calls `use(rank, value)` for
/// each in the order of the ranks.
template <class Value, class Use>
void gather_serialized(Transport& transport, const Value& mine, const Use& use) {
  int rank = 0;
  for (const std::string& message : gather_text(transport, serialize(mine)))
    use(rank++, deserialize<Value>(message));
}

}  // namespace fusedstep::detail
