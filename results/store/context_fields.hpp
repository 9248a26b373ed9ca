#pragma once

#include <map>
#include <string>
#include <vector>

#include <fusedstep/results/json.hpp>

namespace fusedstep::results {

/// The members of a report's context that could affect a time, as text under dotted names such as
/// "build.compiler". `compare` and `history` list those that have changed.
using ContextFields = std::map<std::string, std::string>;

/// Flattens a context. It leaves out what differs in every launch, such as the start time and the
/// SLURM job's id.
ContextFields flatten_context(const json::object& context);

/// Returns a field's value, or an empty string if there is no such field.
std::string field_or_empty(const ContextFields& fields, const std::string& name);

/// Returns whether any rank of the launch ran on the emulated GPU.
bool has_emulated_gpu(const ContextFields& fields);

/// Describes the hardware, such as "AMD EPYC 7763, 128 CPUs, x86_64, NVIDIA A100".
std::string hardware_of(const ContextFields& fields);

struct ContextDifference {
  std::string name, before, after;
};

/// Returns the fields whose values differ between two sets of launches. If the launches of one set
/// disagree, all of their values are listed.
std::vector<ContextDifference> differences(const std::vector<const ContextFields*>& before,
                                           const std::vector<const ContextFields*>& after);

/// Formats a difference, such as "build.mpi: Open MPI v4.1.4 -> Open MPI v5.0.7".
std::string to_string(const ContextDifference& difference);
json::array to_json(const std::vector<ContextDifference>& differences);

}  // namespace fusedstep::results
