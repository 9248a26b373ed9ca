#include <algorithm>
#include <cfloat>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/bench/case_parts.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/train/searches.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;
using Type = Parameter::Type;

Parameters of_rate() {
  return {{"min_lr", Type::real, "The search's first rate (default 1e-8)"},
          {"max_lr", Type::real, "Its last (default 1)"},
          {"stop_factor", Type::words,
           "Stop once the loss passes so many times its best (default 4), or off"},
          {"smoothing", Type::real, "Of the loss's moving average (default 0.98)"}};
}

Parameters of_batch() {
  return {{"start", Type::count, "The first batch to try (default 2)"},
          {"max_batch", Type::count, "The largest to try (default: the whole data set)"},
          {"max_trials", Type::count, "The most batches to try (default 25)"},
          {"memory_limit", Type::size,
           "For each rank (default: what the device, control group or job leaves)"}};
}

Parameters training_with_steps(const char* help) {
  Parameters all = train_parameters();
  std::ranges::find(all, "steps", &Parameter::name)->help = help;
  return all;
}

template <class Number>
void take(const json::object& params, const char* key, Number& target) {
  if (params.contains(key)) target = params.at(key).to_number<Number>();
}

tune::RateOptions read_rate(const json::object& params, const char* steps_key) {
  tune::RateOptions options;
  take(params, "min_lr", options.min_lr);
  take(params, "max_lr", options.max_lr);
  take(params, "smoothing", options.smoothing);
  take(params, steps_key, options.steps);
  if (params.contains("stop_factor")) {
    const std::string word = folded(text_of(params, "stop_factor"));
    const bool is_off = word == "off" || word == "none" || word == "never";
    options.stop_factor = is_off ? 0 : parse_real(text_of(params, "stop_factor"), "stop_factor");
  }
  tune::require_valid(options);
  if (options.max_lr > static_cast<double>(FLT_MAX))
    bad_input("max_lr is {}, which is beyond fp32", options.max_lr);
  return options;
}

void read_modes(const std::string& words, SearchRequest& request) {
  std::string names = request.rate ? "exponential, linear" : "";
  if (request.batch) names += names.empty() ? "power, binsearch" : ", power, binsearch";
  for (const std::string_view word : split(words, ",")) {
    const std::string mode = folded(word);
    if (request.rate && (mode == "exponential" || mode == "linear")) {
      request.rate->mode = mode == "linear" ? tune::RateMode::linear : tune::RateMode::exponential;
    } else if (request.batch && (mode == "power" || mode == "binsearch")) {
      request.batch->mode = mode == "power" ? tune::BatchMode::power : tune::BatchMode::binsearch;
    } else {
      detail::refuse_unknown("mode", mode, names);
    }
  }
}

}  // namespace

Parameters auto_parameters() {
  return Parameters{
             {"auto_lr", Type::flag, "First search for the rate, as tune lr does"},
             {"auto_batch", Type::flag, "First search for the largest batch, as tune batch does"},
             {"mode", Type::words, "Of the searches, such as linear,binsearch"},
             {"search_steps", Type::count, "Of the search for the rate (default 100)"}} +
         of_rate() + of_batch();
}

Parameters rate_search_parameters() {
  return Parameters{{"mode", Type::words, "How the rate rises: exponential (default) or linear"}} +
         of_rate() + training_with_steps("Of the search (default 100)");
}

Parameters batch_search_parameters() {
  return Parameters{{"mode", Type::words,
                     "power (default) doubles the batch; binsearch then closes the gap"}} +
         of_batch() + training_with_steps("In each trial (default 3)");
}

SearchRequest read_searches(const json::object& params, bool for_rate, bool for_batch,
                            const char* steps_key) {
  const auto refuse_unless = [&](bool wanted, const std::string& key, const char* needed) {
    if (!wanted && params.contains(key)) bad_input("{} needs {}", key, needed);
  };
  for (const Parameter& parameter : of_rate()) refuse_unless(for_rate, parameter.name, "auto_lr");
  for (const Parameter& parameter : of_batch())
    refuse_unless(for_batch, parameter.name, "auto_batch");
  refuse_unless(for_rate, "search_steps", "auto_lr");
  refuse_unless(for_rate || for_batch, "mode", "auto_lr or auto_batch");

  SearchRequest request;
  if (for_rate) request.rate = read_rate(params, steps_key);
  if (for_batch) {
    tune::BatchOptions& options = request.batch.emplace();
    take(params, "start", options.start);
    take(params, "max_batch", options.max_batch);
    take(params, "max_trials", options.max_trials);
    if (!for_rate) take(params, steps_key, options.steps);
    tune::require_valid(options);
    if (params.contains("memory_limit"))
      take(params, "memory_limit", request.memory_limit.emplace());
    if (params.contains("batch_per_worker"))
      bad_input("batch_per_worker does not go with a search for the batch");
  }
  if (params.contains("mode")) read_modes(text_of(params, "mode"), request);
  return request;
}

json::object brief_training(json::object params, std::int64_t steps) {
  for (const char* key : {"epochs", "schedule_steps", "warmup_steps"}) params.erase(key);
  params["schedule"] = "constant";
  params["steps"] = steps;
  return params;
}

}  // namespace fusedstep::suite
