#pragma once

#include <vector>

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/bench/parameter.hpp>
#include <fusedstep/suite/job/job.hpp>

// The kind of case `checkpoint`: writing or reading the state of a synthetic training.
namespace fusedstep::suite {

std::vector<Parameter> checkpoint_parameters();

void define_checkpoint(const Job& job, Case& definition);

}  // namespace fusedstep::suite
