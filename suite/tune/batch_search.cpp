#include <algorithm>
#include <new>
#include <optional>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/tune/batch_search.hpp>
#include <fusedstep/suite/tune/trial.hpp>

namespace fusedstep::tune {
namespace {

BatchTrial try_batch(const BatchSteps& trial, std::int64_t batch, std::int64_t steps,
                     Transport& transport) {
  std::string misfit;
  const std::vector<double> seconds = run_trial(transport, [&] {
    try {
      return trial(batch, steps);
    } catch (const DoesNotFit& error) {
      misfit = *error.what() != '\0' ? error.what() : "too large";
    } catch (const std::bad_alloc&) {
      misfit = "out of memory";
    }
    return 0.0;
  });
  for (const std::string& reason : detail::gather_text(transport, misfit)) {
    if (!reason.empty()) return {.batch = batch, .misfit = reason, .seconds = 0};
  }
  return {.batch = batch, .misfit = "", .seconds = std::ranges::max(seconds)};
}

/// Returns the batch to try next, or nothing if the search is over. `fits` is the largest batch
/// that has run, or 0, and `too_large` the smallest that has not.
std::optional<std::int64_t> next_batch(const BatchOptions& options, std::int64_t fits,
                                       std::optional<std::int64_t> too_large) {
  if (!too_large) {
    if (fits == options.max_batch) return std::nullopt;
    return fits + std::min(fits, options.max_batch - fits);
  }
  if (*too_large - fits == 1 || (fits > 0 && options.mode == BatchMode::power)) return std::nullopt;
  return fits + (*too_large - fits) / 2;
}

}  // namespace

void require_valid(const BatchOptions& options) {
  for (const auto& [name, value] : {std::pair{"start", options.start},
                                    {"max_batch", options.max_batch},
                                    {"steps", options.steps},
                                    {"max_trials", options.max_trials}}) {
    if (value < 1)
      detail::refuse("a search for the batch has ", name, ' ', value, "; it must be at least 1");
  }
}

BatchSearch find_batch(const BatchSteps& trial, const BatchOptions& options,
                       const std::shared_ptr<Transport>& transport) {
  detail::require_same_text(
      *transport, "the search for the batch",
      detail::concat(options.mode == BatchMode::power ? "power" : "binsearch", " from ",
                     options.start, " to ", options.max_batch, " in ", options.max_trials,
                     " trials of ", options.steps, " steps"));
  require_valid(options);

  BatchSearch search;
  std::optional<std::int64_t> next = std::min(options.start, options.max_batch);
  std::optional<std::int64_t> too_large;
  double least_cost = 0;
  while (next && std::ssize(search.trials) < options.max_trials) {
    const BatchTrial& tried =
        search.trials.emplace_back(try_batch(trial, *next, options.steps, *transport));
    if (tried.misfit.empty()) {
      const double cost = tried.seconds / static_cast<double>(tried.batch);
      if (search.batch == 0 || cost < least_cost) {
        least_cost = cost;
        search.fastest = tried.batch;
      }
      search.batch = tried.batch;
    } else {
      too_large = tried.batch;
    }
    next = next_batch(options, search.batch, too_large);
  }
  if (search.batch == 0) {
    throw DoesNotFit(detail::concat("no batch fits, not even ", search.trials.back().batch, ": ",
                                    search.trials.back().misfit));
  }
  search.out_of_trials = next.has_value();
  return search;
}

}  // namespace fusedstep::tune
