#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// One for each tensor.
std::vector<std::string> digests_of(const Executor& executor, std::span<const Tensor> tensors);

/// Collective. Empty if all ranks have the same digests. Otherwise it names those that differ from
/// most, with their hosts, and the first such tensor.
std::string find_dissent(const Job& job, const Model& model,
                         const std::vector<std::string>& digests);

}  // namespace fusedstep::suite
