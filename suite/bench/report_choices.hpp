#pragma once

#include <fusedstep/kernels/core/choices.hpp>
#include <fusedstep/results/json.hpp>
#include <fusedstep/suite/job/ranks.hpp>

namespace fusedstep::suite {

/// Collective. Returns the `choices` of a case. Each is a text if all ranks agree, and otherwise an
/// array with each rank's text, or null for a rank that has no such choice.
boost::json::object gather_choices(const Ranks& ranks, const Choices& mine);

}  // namespace fusedstep::suite
