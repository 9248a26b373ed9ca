#pragma once

#include <span>

#include <fusedstep/comm/distributed_optimizer.hpp>

// What a distributed optimizer checks before it acts.
namespace fusedstep::detail {

/// Refuses settings that are out of range, other than those of the exchange.
void require_valid_strategy(const Strategy& strategy);

/// Returns the strategy with its defaults filled in. This is collective: all ranks throw if it is
/// out of range, or if they differ on it or on a fixed setting of their inner optimizers.
Strategy validated(Strategy strategy, const Optimizer& inner, Transport* transport);

/// Refuses batches that an exchange of that type could not take.
void require_valid_batches(std::span<const WorkerBatch> local, WorkerRange workers,
                           const Optimizer& inner, DataType type);

/// Refuses a position from which an optimizer with that strategy could not go on.
void require_valid_position(const Position& position, const Strategy& strategy);

}  // namespace fusedstep::detail
