#pragma once

#include <span>

#include <fusedstep/comm/distributed_optimizer.hpp>

// What a distributed optimizer checks before it acts.
namespace fusedstep::detail {

/// Of what it has beyond its exchange.
void require_valid_strategy(const Strategy& strategy);

/// Collective. The strategy with its defaults filled in. All ranks refuse one that is out of range,
/// or on which they differ, as they do inner optimizers whose fixed settings differ.
Strategy settled(Strategy strategy, const Optimizer& inner, Transport* transport);

/// Refuses batches that an exchange of that type could not take.
void require_valid_batches(std::span<const WorkerBatch> local, WorkerRange workers,
                           const Optimizer& inner, DataType type);

void require_valid_position(const Position& position, const Strategy& strategy);

}  // namespace fusedstep::detail
