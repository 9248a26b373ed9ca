#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::tune {

/// Both modes double the batch until it does not fit, or halve it until it does. `binsearch` then
/// bisects the gap. They are named as in PyTorch Lightning's batch size finder.
enum class BatchMode : std::uint8_t { power, binsearch };

/// The options of `find_batch`. They must be the same on all ranks.
struct BatchOptions {
  BatchMode mode = BatchMode::power;
  std::int64_t start = 2;  ///< The first batch to try.
  /// The largest batch to try, such as the size of the data set.
  std::int64_t max_batch = INT32_MAX;
  std::int64_t steps = 3;  ///< The steps in each trial.
  std::int64_t max_trials = 25;
};

/// A trial throws this, or `std::bad_alloc`, if its batch is too large. The search throws it if
/// every batch is.
class DoesNotFit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The outcome of trying one batch size.
struct BatchTrial {
  std::int64_t batch;
  std::string misfit;  ///< Why the batch did not fit. Empty if it ran on all ranks.
  double seconds;      ///< The time of a step on the slowest rank, if the batch ran.
};

/// The result of `find_batch`.
struct BatchSearch {
  std::vector<BatchTrial> trials = {};
  std::int64_t batch = 0;    ///< The largest batch that ran.
  std::int64_t fastest = 0;  ///< The batch that ran the most samples a second.
  bool out_of_trials =
      false;  ///< Whether `max_trials` ended the search, so a larger batch may fit.
};

/// Takes `steps` steps with a batch size, and returns the seconds that one took. If its steps are
/// collective, it must have its memory on all ranks before it takes the first.
using BatchSteps = std::function<double(std::int64_t batch, std::int64_t steps)>;

/// Checks options as the search does before its first trial.
/// @param options The options to check.
/// @throws std::invalid_argument If one of the numbers is below 1.
void require_valid(const BatchOptions& options);

/// Collective. Finds the largest batch that fits on every rank.
/// @param trial Trains with a batch size. Give it a model that you can spare, or hold a
///   `StateCopy`.
/// @param options By default, the batch doubles from 2, with 3 steps in each trial.
/// @param transport The ranks that search together. By default there is only this process.
/// @return All trials, and the largest and the fastest batch.
/// @throws DoesNotFit If no batch fits.
/// @throws std::invalid_argument If the options are bad or differ between the ranks.
BatchSearch find_batch(const BatchSteps& trial, const BatchOptions& options = {},
                       const std::shared_ptr<Transport>& transport = single_process_transport());

}  // namespace fusedstep::tune
