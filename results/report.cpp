#include <algorithm>
#include <array>
#include <limits>

#include <fmt/core.h>

#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/report.hpp>

namespace fusedstep::results {
namespace {

constexpr std::array<std::string_view, 4> status_names{"ok", "wrong", "failed", "skipped"};

json::array array_of(const std::vector<double>& samples) {
  json::array array(samples.begin(), samples.end());
  return array;
}

json::object op_samples_to_json(const OpSamples& op) {
  return {{"name", op.name}, {"samples", array_of(op.samples)}};
}

std::string text_in(const json::object& object, std::string_view name) {
  const json::value* value = object.if_contains(name);
  return value != nullptr && !value->is_null() ? plain_text(*value) : "";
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
  if (!result.choices.empty()) out["choices"] = result.choices;
  for (const auto& [role, op] : result.interleaved_ops) out[role] = op_samples_to_json(op);
  for (const OpSamples& peer : result.peers)
    out.emplace("peers", json::array())
        .first->value()
        .as_array()
        .push_back(op_samples_to_json(peer));
  return out;
}

double read_number_or_nan(const Node& node) {
  return node.value().is_null() ? std::numeric_limits<double>::quiet_NaN() : node.number();
}

OpSamples read_op_samples(const Node& node) {
  return {node.at("name").text(), node.at("samples").numbers()};
}

void read_metrics(const Node& metrics, CaseResult& result) {
  for (const auto& [name, metric] : metrics.members()) {
    const std::string better = metric.at("better").text();
    if (better != "lower" && better != "higher")
      metric.at("better").fail("neither lower nor higher");
    result.metrics[name] = {read_number_or_nan(metric.at("value")), metric.at("unit").text(),
                            better};
  }
}

/// Release 0.1.0 did not redact its reports, so reading does.
json::object redacted_object(const Node& node) {
  return std::move(redacted(node.object()).as_object());
}

CaseResult read_case(const Node& node) {
  CaseResult result{without_home(node.at("id").text()), redacted_object(node.at("params"))};
  const auto* status = std::ranges::find(status_names, node.at("status").text());
  if (status == status_names.end()) node.at("status").fail("not a known status");
  result.status = static_cast<Status>(status - status_names.begin());
  for (const auto& [key, target] :
       {std::pair{"reason", &result.reason}, {"digest", &result.digest}}) {
    if (const auto text = node.find(key); text && !text->value().is_null())
      *target = without_home(text->text());
  }
  if (const auto details = node.find("details")) result.details = redacted_object(*details);
  if (const auto choices = node.find("choices")) result.choices = redacted_object(*choices);
  if (const auto samples = node.find("samples")) result.samples = samples->numbers();
  if (const auto metrics = node.find("metrics")) read_metrics(*metrics, result);
  for (const char* role : {"limit", "baseline"}) {
    if (const auto op = node.find(role)) result.interleaved_ops[role] = read_op_samples(*op);
  }
  if (const auto peers = node.find("peers")) {
    for (const Node& peer : peers->items()) result.peers.push_back(read_op_samples(peer));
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

std::string CaseResult::param(std::string_view name) const { return text_in(params, name); }

std::string Report::context_text(std::string_view name) const { return text_in(context, name); }

std::string_view to_string(Status status) { return status_names.at(static_cast<int>(status)); }

double median(std::vector<double> samples) {
  if (samples.empty()) return std::numeric_limits<double>::quiet_NaN();
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

int exit_code_of(const std::vector<CaseResult>& cases) {
  const auto any = [&](Status status) {
    return std::ranges::count(cases, status, &CaseResult::status) > 0;
  };
  if (any(Status::wrong)) return 1;
  return any(Status::failed) || !any(Status::ok) ? 4 : 0;
}

json::value to_json(const Report& report) {
  json::array cases;
  for (const CaseResult& result : report.cases) cases.push_back(case_to_json(result));
  json::object all{{"schema", report_schema},
                   {"complete", report.complete},
                   {"context", report.context},
                   {"cases", std::move(cases)}};
  if (!report.advice.empty()) all["advice"] = report.advice;
  if (!report.scaling.empty()) all["scaling"] = report.scaling;
  if (!report.fleet.empty()) all["fleet"] = report.fleet;
  return redacted(std::move(all));
}

std::string schema_of(const json::value& document) {
  const json::object* top = document.if_object();
  return top != nullptr ? text_in(*top, "schema") : "";
}

void require_schema(const Node& top, std::string_view wanted) {
  const std::string schema = schema_of(top.value());
  if (schema == wanted) return;
  if (schema.empty()) top.fail(fmt::format("it has no schema, so it is no {}", wanted));
  const bool is_newer = schema.starts_with(wanted.substr(0, wanted.find('/') + 1));
  top.fail(fmt::format("its schema is {}, but this build reads {}{}", schema, wanted,
                       is_newer ? "; it needs a newer release" : ""));
}

Report report_from(const Node& top) {
  require_schema(top, report_schema);
  const std::optional<Node> complete = top.find("complete");
  Report report{.context = redacted_object(top.at("context")),
                .complete = !complete || complete->flag()};
  for (const Node& node : top.at("cases").items()) report.cases.push_back(read_case(node));
  if (const auto advice = top.find("advice")) report.advice = redacted_object(*advice);
  if (const auto fleet = top.find("fleet")) report.fleet = redacted_object(*fleet);
  if (const auto scaling = top.find("scaling"))
    report.scaling = std::move(redacted(scaling->list()).as_array());
  return report;
}

Report read_report(const std::string& path) {
  const json::value document = read_json(path);
  return report_from(Node(document, path));
}

}  // namespace fusedstep::results
