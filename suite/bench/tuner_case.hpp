#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/job/parameter.hpp>

// The kinds of case `tune kernel` and `tune comm`.
namespace fusedstep::suite {

/// Beside those of the work that is tuned.
std::vector<Parameter> tuner_parameters();

/// Turns the knobs of `part` on the work of another kind of case.
void define_tuner(const Job& job, const std::string& part, void (*define_work)(const Job&, Case&),
                  Case& definition);

}  // namespace fusedstep::suite
