#include <algorithm>
#include <array>
#include <limits>

#include <fmt/core.h>

#include <fusedstep/results/json_node.hpp>
#include <fusedstep/results/report.hpp>

namespace fusedstep::results {
namespace {

constexpr std::array<std::string_view, 4> status_names{"ok", "wrong", "failed", "skipped"};

json::array array_of(const std::vector<double>& samples) {
  json::array array(samples.begin(), samples.end());
  return array;
}

json::object case_to_json(const CaseResult& result) {
  json::object out{
      {"id", result.id}, {"params", result.params}, {"status", to_string(result.status)}};
  if (!result.reason.empty()) out["reason"] = result.reason;
  if (!result.digest.empty()) out["digest"] = result.digest;
  out["samples"] = array_of(result.samples);
  json::object metrics;
  for (const auto& [name, metric] : result.metrics) {
    metrics[name] = {{"value", metric.value}, {"unit", metric.unit}, {"better", metric.better}};
  }
  out["metrics"] = std::move(metrics);
  if (!result.details.empty()) out["details"] = result.details;
  for (const auto& [role, companion] : result.companions) {
    out[role] = {{"name", companion.name}, {"samples", array_of(companion.samples)}};
  }
  return out;
}

double number_or_nan(const Node& node) {
  return node.value().is_null() ? std::numeric_limits<double>::quiet_NaN() : node.number();
}

std::vector<double> read_samples(const Node& owner) {
  std::vector<double> samples;
  for (const Node& sample : owner.at("samples").items()) samples.push_back(number_or_nan(sample));
  return samples;
}

CaseResult read_case(const Node& node) {
  CaseResult result{node.at("id").text(), node.at("params").object()};
  const auto* status = std::ranges::find(status_names, node.at("status").text());
  if (status == status_names.end()) node.at("status").fail("not a known status");
  result.status = static_cast<Status>(status - status_names.begin());
  if (const auto reason = node.find("reason")) result.reason = reason->text();
  if (const auto digest = node.find("digest")) result.digest = digest->text();
  if (const auto details = node.find("details")) result.details = details->object();
  result.samples = read_samples(node);
  for (const auto& [name, metric] : node.at("metrics").members()) {
    result.metrics[name] = {number_or_nan(metric.at("value")), metric.at("unit").text(),
                            metric.at("better").text()};
  }
  for (const char* role : {"limit", "baseline"}) {
    if (const auto companion = node.find(role)) {
      result.companions[role] = {companion->at("name").text(), read_samples(*companion)};
    }
  }
  return result;
}

}  // namespace

bool CaseResult::checked() const {
  return !digest.empty() && !(details.contains("checked") && details.at("checked") == false);
}

std::optional<double> CaseResult::metric(const std::string& name) const {
  const auto found = metrics.find(name);
  return found != metrics.end() ? std::optional(found->second.value) : std::nullopt;
}

std::string CaseResult::param(std::string_view name) const {
  const json::value* value = params.if_contains(name);
  return value != nullptr ? plain_text(*value) : "";
}

std::string_view to_string(Status status) { return status_names.at(static_cast<int>(status)); }

double median(std::vector<double> samples) {
  if (samples.empty()) return std::numeric_limits<double>::quiet_NaN();
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

json::value to_json(const Report& report) {
  json::array cases;
  for (const CaseResult& result : report.cases) cases.push_back(case_to_json(result));
  json::object all{{"schema", report_schema},
                   {"complete", report.complete},
                   {"context", report.context},
                   {"cases", std::move(cases)}};
  if (!report.advice.empty()) all["advice"] = report.advice;
  return all;
}

Report read_report(const std::string& path) {
  const json::value document = read_json(path);
  const Node top(document, path);
  if (const std::string schema = top.at("schema").text(); schema != report_schema) {
    top.fail(fmt::format("its schema is {}, but this build reads {}", schema, report_schema));
  }
  Report report{.context = top.at("context").object(), .complete = top.at("complete").flag()};
  for (const Node& node : top.at("cases").items()) report.cases.push_back(read_case(node));
  return report;
}

}  // namespace fusedstep::results
