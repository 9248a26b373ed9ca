#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include <fusedstep/results/store/reading.hpp>

namespace fusedstep::results {
namespace {

bool is_measured(double value) { return std::isfinite(value) && value > 0; }

Level level_of(std::vector<double> samples) {
  // The median's error in median deviations, for normal noise.
  constexpr double error_in_deviations = 1.2533 * 1.4826;
  std::erase_if(samples, [](double sample) { return !is_measured(sample); });
  if (samples.empty()) return {};
  const double middle = median(samples);
  for (double& sample : samples) sample = std::abs(std::log(sample / middle));
  return {middle,
          error_in_deviations * median(samples) / std::sqrt(static_cast<double>(samples.size()))};
}

/// Samples that were taken in turns are divided one by one, which cancels drift within a launch.
Level ratio_to(const CaseResult& result, const std::string& role, const Level& time) {
  const auto companion = result.companions.find(role);
  std::vector<double> theirs;
  if (companion != result.companions.end()) theirs = companion->second.samples;
  if (theirs.empty() || theirs.size() != result.samples.size()) {
    const double ratio =
        time.value / result.metric(role + "_time").value_or(level_of(theirs).value);
    return is_measured(ratio) ? Level{ratio, time.error} : Level{};
  }
  std::ranges::transform(result.samples, theirs, theirs.begin(), std::divides());
  return level_of(theirs);
}

void read_time(const CaseResult& result, Reading& reading) {
  Level time = level_of(result.samples);
  if (const auto stated = result.metric("time"); stated && is_measured(*stated))
    time.value = *stated;
  if (!is_measured(time.value)) return;
  reading.metric = "time";
  reading.unit = std::string(1, 's');
  reading.levels = {time, ratio_to(result, "limit", time), ratio_to(result, "baseline", time)};
}

void read_metric(const std::string& name, const Metric& metric, Reading& reading) {
  if (!is_measured(metric.value)) return;
  reading.metric = name;
  reading.unit = metric.unit;
  reading.lower_is_better = metric.better != "higher";
  reading.levels[0].value = metric.value;
}

/// Takes "/NAME=VALUE" out of an id, if it is there.
void erase_part(std::string& id, std::string_view name, const std::string& value) {
  const std::string part = fmt::format("/{}={}", name, value);
  if (const std::size_t at = (id + '/').find(part + '/'); at != std::string::npos)
    id.erase(at, part.size());
}

std::string pathless_id_of(const CaseResult& result, const Reading& reading) {
  const bool has_weights = !reading.model_digest.empty() || !reading.model_modified.empty();
  const bool has_shapes_file = result.params.contains("shapes") &&
                               result.param("model").find_first_of("./") != std::string::npos;
  const bool has_data = result.params.contains("data_digest");
  if (!has_weights && !has_shapes_file && !has_data) return "";
  std::string id = reading.key.id;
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

std::string_view to_string(Scale scale) {
  constexpr std::array<std::string_view, 4> names{"none", "limit", "baseline", "auto"};
  return names.at(static_cast<std::size_t>(scale));
}

Reading reading_of(const CaseResult& result, const std::string& seed, const std::string& metric) {
  Reading reading{key_of(result), result.status, result.reason};
  reading.model_digest = result.param("model_digest");
  if (reading.model_digest.empty()) reading.model_modified = result.param("model_modified");
  reading.pathless_id = pathless_id_of(result, reading);
  if (result.status != Status::ok) return reading;
  reading.digest = result.digest;
  reading.checked = result.checked();
  reading.inputs =
      fmt::format("{} {} {}", seed, result.param("shapes"), result.param("data_digest"));
  if (result.id.starts_with("verify/")) return reading;  // Its time is that of a check.
  if (metric.empty() || metric == "time") read_time(result, reading);
  for (const auto& [name, candidate] : result.metrics) {
    const bool wanted = metric.empty() ? candidate.unit.ends_with("/s") : name == metric;
    if (wanted && reading.metric.empty()) read_metric(name, candidate, reading);
  }
  return reading;
}

}  // namespace fusedstep::results
