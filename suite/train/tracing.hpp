#pragma once

#include <optional>
#include <string>

#include <fusedstep/results/trace.hpp>
#include <fusedstep/suite/train/checkpoint_policy.hpp>

namespace fusedstep::suite {

/// Collective. Opens the trace of a training with those `params` on rank 0, and returns nothing on
/// other ranks. `resumed_by` is the policy that has just loaded the trainer, or null for a new
/// training. Throws `SharedFailure` if a resumed training cannot go on with the file at `path`.
std::optional<results::TraceWriter> open_trace(const Job& job, const std::string& path,
                                               boost::json::object params, Trainer& trainer,
                                               CheckpointPolicy* resumed_by);

}  // namespace fusedstep::suite
