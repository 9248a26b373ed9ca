#pragma once

#include <vector>

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/job/parameter.hpp>

// The kind of case `checkpoint`: writing or reading the state of a synthetic training.
namespace fusedstep::suite {

std::vector<Parameter> checkpoint_parameters();

void define_checkpoint(const Job& job, Case& definition);

}  // namespace fusedstep::suite
