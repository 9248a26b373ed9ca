#pragma once

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/job/job.hpp>

// The kinds of case `train`, `tune lr` and `tune batch`.
namespace fusedstep::suite {

void define_train(const Job& job, Case& definition);
void define_rate_search(const Job& job, Case& definition);
void define_batch_search(const Job& job, Case& definition);

}  // namespace fusedstep::suite
