#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/link_model.hpp>
#include <fusedstep/results/report.hpp>

// Recommends a codec for a whole training step, from timed cases of `step` that differ only in
// their codec. docs/advice.md describes the method.
namespace fusedstep::results {

/// The flags that ask for advice. Each combination of a link, a number of ranks and a compute time
/// gets a projection.
struct AdviceRequest {
  /// Link rates in bytes a second. The default is FUSEDSTEP_LINK_RATE.
  std::vector<double> links;
  std::vector<int> ranks;             ///< The default is the number of workers.
  std::vector<double> compute_times;  ///< Seconds. The default is 0.
  /// No codec with a larger relative error is recommended.
  std::optional<double> max_error;
  /// The reports to fit the link model to, each as PATH or PATH@RATE.
  std::vector<std::string> fit_reports;
  /// The exchanges that `prepare_advice` has read from `fit_reports`.
  std::vector<MeasuredExchange> exchanges;
};

/// Fills in the request's defaults and reads its reports, before any case runs. `params` has the
/// parameters of each case. Throws `std::invalid_argument` if those cases could not answer the
/// request.
void prepare_advice(AdviceRequest& request, const json::object& context,
                    const std::vector<json::object>& params);

/// Returns the value of `Report::advice` for a prepared request: the first projection, with any
/// others in its member `further`.
json::object advise(const Report& report, const AdviceRequest& request);

}  // namespace fusedstep::results
