#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::tune {

/// Both double the batch until it does not fit, or halve it until it does. `binsearch` then closes
/// the gap.
enum class BatchMode : std::uint8_t { power, binsearch };

/// They must be the same on all ranks.
struct BatchOptions {
  BatchMode mode = BatchMode::power;
  std::int64_t start = 2;
  /// The largest to try, such as the size of the data set.
  std::int64_t max_batch = INT32_MAX;
  std::int64_t steps = 3, max_trials = 25;
};

/// A trial throws this, or `std::bad_alloc`, if its batch is too large. So does a search in which
/// every batch is.
class DoesNotFit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct BatchTrial {
  std::int64_t batch;
  std::string misfit;  ///< Empty if it ran on all ranks.
  double seconds;      ///< For a step on the slowest rank, if it ran.
};

struct BatchSearch {
  std::vector<BatchTrial> trials = {};
  /// Of those that ran: the largest, and the one with the most samples a second.
  std::int64_t batch = 0, fastest = 0;
  bool out_of_trials = false;  ///< If so, a larger one may fit too.
};

/// Takes some steps with a batch, and returns the seconds that one took. If its steps are
/// collective, it must have its memory on all ranks before it takes the first.
using BatchSteps = std::function<double(std::int64_t batch, std::int64_t steps)>;

/// Throws `std::invalid_argument`, as the search does before its first trial.
void require_valid(const BatchOptions& options);

/// Collective. A batch fits if it does on every rank. Give `trial` a state that you can spare, or
/// hold a `StateCopy`.
BatchSearch find_batch(const BatchSteps& trial, const BatchOptions& options = {},
                       const std::shared_ptr<Transport>& transport = single_process_transport());

}  // namespace fusedstep::tune
