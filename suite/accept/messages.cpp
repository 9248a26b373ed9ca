#include <algorithm>

#include <boost/json/serialize.hpp>

#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/accept/messages.hpp>
#include <fusedstep/suite/job/knobs.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::Node;

constexpr std::string_view answer_start = "fusedstep answers ", answer_end = "\nfusedstep ends\n";

}  // namespace

ProbeRequest PlantedFaults::for_host(ProbeRequest request, int host, double seconds) const {
  request.job.faulty_rank = faulty_host == host ? std::optional(0) : std::nullopt;
  if (slow_host && slow_host != host) request.slowdown = 0;
  request.seconds = seconds;
  return request;
}

json::value to_json(const ProbeRequest& request) {
  const JobOptions& job = request.job;
  json::object changed;
  for (const Knob& knob : knobs()) {
    if (knob.is_changed(job)) changed[knob.name] = knob.get(job);
  }
  return {{"seed", std::to_string(job.seed)},
          {"threads", job.threads},
          {"device", job.device},
          {"kernel_launcher", job.kernel_launcher},
          {"knobs", changed},
          {"timeout", job.timeout},
          {"always_stage", job.always_stage},
          {"faulty", job.faulty_rank.has_value()},
          {"model", request.model},
          {"bytes", request.bytes},
          {"samples", request.samples},
          {"slowdown", request.slowdown},
          {"seconds", request.seconds}};
}

ProbeRequest request_from_json(const json::value& value) {
  const Node node(value, "a probe's request");
  ProbeRequest request{.job = {},
                       .model = node.at("model").text(),
                       .bytes = node.at("bytes").count(),
                       .samples = static_cast<int>(node.at("samples").count()),
                       .slowdown = node.at("slowdown").number(),
                       .seconds = node.at("seconds").number()};
  JobOptions& job = request.job;
  job.seed = std::stoull(node.at("seed").text());
  job.threads = static_cast<int>(node.at("threads").count());
  job.device = node.at("device").text();
  job.kernel_launcher = node.at("kernel_launcher").text();
  job.timeout = node.at("timeout").number();
  job.always_stage = node.at("always_stage").flag();
  if (node.at("faulty").flag()) job.faulty_rank = 0;
  for (const Knob& knob : knobs()) {
    if (const auto changed = node.at("knobs").find(knob.name)) knob.set(job, *changed);
  }
  return request;
}

json::value to_json(const results::ProbeResult& probe) {
  return {{"health", static_cast<int>(probe.health)},
          {"reason", probe.reason},
          {"metrics", json::object(probe.metrics.begin(), probe.metrics.end())},
          {"digest", probe.digest},
          {"checks", probe.checks}};
}

results::ProbeResult probe_result_from_json(const json::value& value) {
  const Node node(value, "a probe's answer");
  results::ProbeResult probe{.health = static_cast<results::Health>(node.at("health").count()),
                             .reason = node.at("reason").text(),
                             .digest = node.at("digest").text(),
                             .checks = node.at("checks").count()};
  for (const auto& [name, metric] : node.at("metrics").members()) {
    if (metric.value().is_number()) probe.metrics[name] = metric.number();
  }
  return probe;
}

json::value to_json(const HostResult& host) {
  json::array units;
  for (const auto& [name, kind, probe, context] : host.units)
    units.push_back(
        {{"name", name}, {"kind", kind}, {"probe", to_json(probe)}, {"context", context}});
  return units;
}

HostResult host_result_from_json(const json::value& value) {
  HostResult host;
  for (const Node& unit : Node(value, "a host's answer").items()) {
    host.units.push_back({unit.at("name").text(), unit.at("kind").text(),
                          probe_result_from_json(unit.at("probe").value()),
                          unit.at("context").object()});
  }
  return host;
}

results::ProbeResult worse_of(results::ProbeResult one, const results::ProbeResult& other) {
  if (other.health > one.health) {
    one.health = other.health;
    one.reason = other.reason;
  }
  if (one.digest.empty()) one.digest = other.digest;
  one.checks += other.checks;
  for (const auto& [name, value] : other.metrics) {
    double& worst = one.metrics.emplace(name, value).first->second;
    worst = results::is_time(name) ? std::max(worst, value) : std::min(worst, value);
  }
  return one;
}

std::vector<std::string> probe_command_line(const std::string& kind, const ProbeRequest& request) {
  return {own_executable(), std::string(probe_command), kind, json::serialize(to_json(request))};
}

void print_answer(const json::value& answer) {
  results::print(std::string(answer_start).append(results::format_json(answer)).append(answer_end));
}

std::optional<json::value> answer_in(const ProcessResult& end) {
  std::string_view text = end.output;
  const std::size_t start = text.find(answer_start);
  const std::size_t stop = text.find(answer_end, start);
  if (stop == std::string_view::npos) return std::nullopt;
  text = text.substr(start, stop - start).substr(answer_start.size());
  try {
    return results::parse_json(text, "an answer", results::Syntax::strict);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

}  // namespace fusedstep::suite
