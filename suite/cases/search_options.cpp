#include <cfloat>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/search_options.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {

OptionTable option_table(RateSearchOptions& options) {
  const tune::RateOptions defaults;
  return {
      {"min_lr", as_real(&options.min_lr), "The search's first rate (default 1e-8)"},
      {"max_lr", as_real(&options.max_lr), fmt::format("Its last (default {})", defaults.max_lr)},
      {"stop_factor", as_words(&options.stop_factor),
       fmt::format("Stop once the loss passes so many times its best (default {}), or off",
                   defaults.stop_factor)},
      {"smoothing", as_real(&options.smoothing),
       fmt::format("Of the loss's moving average (default {})", defaults.smoothing)}};
}

OptionTable option_table(BatchSearchOptions& options) {
  const tune::BatchOptions defaults;
  return {{"start", as_count(&options.start),
           fmt::format("The first batch to try (default {})", defaults.start)},
          {"max_batch", as_count(&options.max_batch),
           "The largest to try (default: the whole data set)"},
          {"max_trials", as_count(&options.max_trials),
           fmt::format("The most batches to try (default {})", defaults.max_trials)},
          {"memory_limit", as_size(&options.memory_limit),
           "For each rank (default: what the device, control group or job leaves)"}};
}

void Searches::add_rate(const RateSearchOptions& options, std::optional<std::int64_t> steps) {
  tune::RateOptions& search = rate.emplace();
  search.min_lr = options.min_lr.value_or(search.min_lr);
  search.max_lr = options.max_lr.value_or(search.max_lr);
  search.smoothing = options.smoothing.value_or(search.smoothing);
  search.steps = steps.value_or(search.steps);
  if (options.stop_factor) {
    const std::string word = normalized_name(*options.stop_factor);
    const bool is_off = word == "off" || word == "none" || word == "never";
    search.stop_factor = is_off ? 0 : parse_real(*options.stop_factor, "stop_factor");
  }
  tune::require_valid(search);
  if (search.max_lr > static_cast<double>(FLT_MAX))
    results::bad_input("max_lr is {}, which is beyond fp32", search.max_lr);
}

void Searches::add_batch(const BatchSearchOptions& options, const TrainingOptions& training,
                         std::optional<std::int64_t> steps) {
  tune::BatchOptions& search = batch.emplace();
  search.start = options.start.value_or(search.start);
  search.max_batch = options.max_batch.value_or(search.max_batch);
  search.max_trials = options.max_trials.value_or(search.max_trials);
  search.steps = steps.value_or(search.steps);
  tune::require_valid(search);
  if (options.memory_limit) memory_limit = static_cast<double>(*options.memory_limit);
  if (training.batch_per_worker)
    results::bad_input("batch_per_worker does not go with a search for the batch");
}

void Searches::set_modes(const std::string& words) {
  std::string names = rate ? "exponential, linear" : "";
  if (batch) names += names.empty() ? "power, binsearch" : ", power, binsearch";
  for (const std::string_view word : split(words, ",")) {
    const std::string mode = normalized_name(word);
    if (rate && (mode == "exponential" || mode == "linear")) {
      rate->mode = mode == "linear" ? tune::RateMode::linear : tune::RateMode::exponential;
    } else if (batch && (mode == "power" || mode == "binsearch")) {
      batch->mode = mode == "power" ? tune::BatchMode::power : tune::BatchMode::binsearch;
    } else {
      detail::refuse_unknown("mode", mode, names);
    }
  }
}

}  // namespace fusedstep::suite
