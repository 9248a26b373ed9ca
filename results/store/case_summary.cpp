#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include <fusedstep/results/store/case_summary.hpp>

namespace fusedstep::results {
namespace {

bool is_measured(double value) { return std::isfinite(value) && value > 0; }

/// Returns the samples' median, and the standard error of its logarithm:
///
///     log_error = 1.2533 * 1.4826 * MAD / sqrt(n)
///
/// MAD is the median absolute deviation of the samples' logarithms.
Measurement measure_median(std::vector<double> samples) {
  // For normal noise, the standard deviation is 1.4826 MAD, and the median's standard error is
  // 1.2533 times the mean's.
  constexpr double error_per_mad = 1.2533 * 1.4826;
  std::erase_if(samples, [](double sample) { return !is_measured(sample); });
  if (samples.empty()) return {};
  const double middle = median(samples);
  for (double& sample : samples) sample = std::abs(std::log(sample / middle));
  return {middle, error_per_mad * median(samples) / std::sqrt(static_cast<double>(samples.size()))};
}

/// Returns the case's time over that of its "limit" or "baseline". Samples that were taken in turns
/// are divided pair by pair, which cancels drift within a launch.
Measurement ratio_to(const CaseResult& result, const std::string& role, const Measurement& time) {
  const auto op = result.interleaved_ops.find(role);
  std::vector<double> theirs;
  if (op != result.interleaved_ops.end()) theirs = op->second.samples;
  if (theirs.empty() || theirs.size() != result.samples.size()) {
    const double ratio =
        time.value / result.metric(role + "_time").value_or(measure_median(theirs).value);
    return is_measured(ratio) ? Measurement{ratio, time.log_error} : Measurement{};
  }
  std::ranges::transform(result.samples, theirs, theirs.begin(), std::divides());
  return measure_median(theirs);
}

void read_time(const CaseResult& result, CaseSummary& summary) {
  Measurement time = measure_median(result.samples);
  if (const auto stated = result.metric("time"); stated && is_measured(*stated))
    time.value = *stated;
  if (!is_measured(time.value)) return;
  summary.metric = "time";
  summary.unit = std::string(1, 's');
  summary.measurements = {time, ratio_to(result, "limit", time),
                          ratio_to(result, "baseline", time)};
  if (const auto op = result.interleaved_ops.find("baseline"); op != result.interleaved_ops.end())
    summary.baseline_name = op->second.name;
}

void read_metric(const std::string& name, const Metric& metric, CaseSummary& summary) {
  if (!is_measured(metric.value)) return;
  summary.metric = name;
  summary.unit = metric.unit;
  summary.lower_is_better = metric.better != "higher";
  summary.measurements[0].value = metric.value;
}

/// Takes "/NAME=VALUE" out of an id, if it is there.
void erase_part(std::string& id, std::string_view name, const std::string& value) {
  const std::string part = fmt::format("/{}={}", name, value);
  if (const std::size_t at = (id + '/').find(part + '/'); at != std::string::npos)
    id.erase(at, part.size());
}

std::string pathless_id_of(const CaseResult& result, const CaseSummary& summary) {
  const bool has_weights = !summary.model_digest.empty() || !summary.model_modified.empty();
  const bool has_shapes_file = result.params.contains("shapes") &&
                               result.param("model").find_first_of("./") != std::string::npos;
  const bool has_data = result.params.contains("data_digest");
  if (!has_weights && !has_shapes_file && !has_data) return "";
  std::string id = summary.key.id;
  if (has_weights || has_shapes_file) {
    for (const char* name : {"model", "grads"}) erase_part(id, name, result.param(name));
  }
  if (has_data) erase_part(id, "data", result.param("data"));
  return fmt::format("{} {} {} {}", id, result.params.contains("grads") ? "grads" : "model",
                     result.param("shapes"), result.param("data_digest"));
}

}  // namespace

CaseKey key_of(const CaseResult& result) {
  CaseKey key{result.id, {}};
  if (result.param("transport") == "mpi") erase_part(key.id, "transport", "mpi");
  for (const char* name : {"threads", "transport", "device", "simd", "shapes", "data_digest"}) {
    if (result.params.contains(name))
      key.variant.push_back(fmt::format("{}={}", name, result.param(name)));
  }
  const std::string launcher = result.param("kernel_launcher");
  key.variant.push_back("kernel_launcher=" + (launcher.empty() ? "kokkos" : launcher));
  return key;
}

std::vector<std::string> names_of(const std::vector<CaseKey>& keys) {
  std::map<std::string_view, std::map<std::string_view, std::size_t>> uses;
  for (const CaseKey& key : keys) {
    ++uses[key.id][""];
    for (const std::string& part : key.variant) ++uses[key.id][part];
  }
  std::vector<std::string> names;
  for (const CaseKey& key : keys) {
    std::string& name = names.emplace_back(key.id);
    for (const std::string& part : key.variant) {
      if (uses[key.id][part] < uses[key.id][""]) name.append(1, '/').append(part);
    }
  }
  return names;
}

std::string_view to_string(RelativeTo relative_to) {
  constexpr std::array<std::string_view, 4> names{"none", "limit", "baseline", "auto"};
  return names.at(static_cast<std::size_t>(relative_to));
}

std::string format_speed_ratio(double time_ratio, RelativeTo relative_to) {
  return relative_to == RelativeTo::limit ? fmt::format("{:.1f}% of limit", 100 / time_ratio)
                                          : fmt::format("{:.3f}x baseline", 1 / time_ratio);
}

CaseSummary summarize_case(const CaseResult& result, const std::string& seed,
                           const std::string& metric) {
  CaseSummary summary{.key = key_of(result), .status = result.status, .reason = result.reason};
  summary.model_digest = result.param("model_digest");
  if (summary.model_digest.empty()) summary.model_modified = result.param("model_modified");
  summary.pathless_id = pathless_id_of(result, summary);
  summary.computation = computation_of(result);
  summary.seed = seed;
  if (!summary.model_digest.empty() || !summary.model_modified.empty())
    summary.model_path = result.param("model") + result.param("grads");
  if (result.param("auto_batch") == "true") summary.found_batch = result.param("batch");
  if (result.status != Status::ok) return summary;
  summary.digest = result.digest;
  summary.checked = result.checked();
  summary.inputs = fmt::format("{} {} {} {}", seed, result.param("shapes"),
                               result.param("data_digest"), summary.found_batch);
  // A `verify` case is not a benchmark.
  if (result.id.starts_with("verify/")) return summary;
  if (metric.empty() || metric == "time") read_time(result, summary);
  for (const auto& [name, candidate] : result.metrics) {
    const bool wanted = metric.empty() ? candidate.unit.ends_with("/s") : name == metric;
    if (wanted && summary.metric.empty()) read_metric(name, candidate, summary);
  }
  return summary;
}

}  // namespace fusedstep::results
