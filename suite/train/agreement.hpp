#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// Returns each tensor's digest.
std::vector<std::string> digests_of(const Executor& executor, std::span<const Tensor> tensors);

/// Compares the ranks' digests of the model's tensors, and returns an empty text if they are equal.
/// Otherwise the text names the ranks that differ from the majority, their hosts, and the first
/// tensor that differs. It is collective.
std::string describe_weight_mismatch(const Job& job, const Model& model,
                                     const std::vector<std::string>& digests);

}  // namespace fusedstep::suite
