#include <fusedstep/comm/fail_all.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/tune/trial.hpp>

namespace fusedstep::tune {
namespace {

constexpr detail::FailurePolicy trial_failures{
    .describe =
        [](const std::exception& error) { return detail::RankFailure{.message = error.what()}; },
    .raise =
        [](const detail::RankFailure& first, const std::exception_ptr& own) {
          if (own) std::rethrow_exception(own);
          throw std::runtime_error(
              detail::concat("the trial failed on rank ", first.rank, ": ", first.message));
        }};

}  // namespace

std::vector<double> run_trial(Transport& transport, const std::function<double()>& trial) {
  double result = 0;
  detail::run_or_fail_all(transport, trial_failures, [&] { result = trial(); });
  return detail::gather(transport, result);
}

}  // namespace fusedstep::tune
