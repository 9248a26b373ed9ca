#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/link_model.hpp>
#include <fusedstep/results/report.hpp>

// Which codec to use for a whole training step, from cases of `step` that differ in their codec.
namespace fusedstep::results {

/// Each combination of a link, a number of ranks and a compute time gets a projection.
struct AdviceRequest {
  std::vector<double> links;  ///< Bytes a second. By default, that of this run, if it is known.
  std::vector<int> ranks;     ///< By default, the cases' workers.
  std::vector<double> compute_times;  ///< By default, 0.
  std::optional<double> max_error;
  /// Paths of reports to fit the model to, each perhaps followed by @ and its link's speed.
  std::vector<std::string> fit_reports;
  std::vector<Observation> observations;
};

/// Before anything runs: reads the reports, and refuses a request that could not be answered for
/// cases with these parameters.
void prepare_advice(AdviceRequest& request, const json::object& context,
                    const std::vector<json::object>& params);

/// For `Report::advice`, from a prepared request: the first projection, with any others as
/// `further`.
json::object advise(const Report& report, const AdviceRequest& request);

}  // namespace fusedstep::results
