#pragma once

#include <vector>

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/bench/parameter.hpp>
#include <fusedstep/suite/job/job.hpp>

// The kind of case `train`.
namespace fusedstep::suite {

std::vector<Parameter> train_parameters();

void define_train(const Job& job, Case& definition);

}  // namespace fusedstep::suite
