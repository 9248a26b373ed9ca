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

ProbeOrder Planted::for_host(ProbeOrder order, int host, double seconds) const {
  order.job.faulty_rank = faulty_host == host ? std::optional(0) : std::nullopt;
  if (slow_host && slow_host != host) order.slowdown = 0;
  order.seconds = seconds;
  return order;
}

json::value to_json(const ProbeOrder& order) {
  const JobOptions& job = order.job;
  json::object turned;
  for (const Knob& knob : knobs()) {
    if (knob.is_turned(job)) turned[knob.name] = knob.get(job);
  }
  return {{"seed", std::to_string(job.seed)},
          {"threads", job.threads},
          {"device", job.device},
          {"knobs", turned},
          {"timeout", job.timeout},
          {"always_stage", job.always_stage},
          {"faulty", job.faulty_rank.has_value()},
          {"model", order.model},
          {"bytes", order.bytes},
          {"samples", order.samples},
          {"slowdown", order.slowdown},
          {"seconds", order.seconds}};
}

ProbeOrder order_from(const json::value& value) {
  const Node node(value, "a probe's order");
  ProbeOrder order{{},
                   node.at("model").text(),
                   node.at("bytes").count(),
                   static_cast<int>(node.at("samples").count()),
                   node.at("slowdown").number(),
                   node.at("seconds").number()};
  JobOptions& job = order.job;
  job.seed = std::stoull(node.at("seed").text());
  job.threads = static_cast<int>(node.at("threads").count());
  job.device = node.at("device").text();
  job.timeout = node.at("timeout").number();
  job.always_stage = node.at("always_stage").flag();
  if (node.at("faulty").flag()) job.faulty_rank = 0;
  for (const Knob& knob : knobs()) {
    if (const auto turned = node.at("knobs").find(knob.name)) knob.set(job, *turned);
  }
  return order;
}

json::value to_json(const results::Probed& probed) {
  return {{"health", static_cast<int>(probed.health)},
          {"reason", probed.reason},
          {"figures", json::object(probed.figures.begin(), probed.figures.end())},
          {"digest", probed.digest},
          {"checks", probed.checks}};
}

results::Probed probed_from(const json::value& value) {
  const Node node(value, "a probe's answer");
  results::Probed probed{.health = static_cast<results::Health>(node.at("health").count()),
                         .reason = node.at("reason").text(),
                         .digest = node.at("digest").text(),
                         .checks = node.at("checks").count()};
  for (const auto& [name, figure] : node.at("figures").members()) {
    if (figure.value().is_number()) probed.figures[name] = figure.number();
  }
  return probed;
}

json::value to_json(const HostProbed& host) {
  json::array units;
  for (const auto& [name, kind, probed, context] : host.units)
    units.push_back(
        {{"name", name}, {"kind", kind}, {"probed", to_json(probed)}, {"context", context}});
  return units;
}

HostProbed host_from(const json::value& value) {
  HostProbed host;
  for (const Node& unit : Node(value, "a host's answer").items()) {
    host.units.push_back({unit.at("name").text(), unit.at("kind").text(),
                          probed_from(unit.at("probed").value()), unit.at("context").object()});
  }
  return host;
}

results::Probed worse_of(results::Probed one, const results::Probed& other) {
  if (other.health > one.health) {
    one.health = other.health;
    one.reason = other.reason;
  }
  if (one.digest.empty()) one.digest = other.digest;
  one.checks += other.checks;
  for (const auto& [name, value] : other.figures) {
    double& worst = one.figures.emplace(name, value).first->second;
    worst = results::is_time(name) ? std::max(worst, value) : std::min(worst, value);
  }
  return one;
}

std::vector<std::string> probe_words(const std::string& kind, const ProbeOrder& order) {
  return {own_program(), std::string(probe_command), kind, json::serialize(to_json(order))};
}

void print_answer(const json::value& answer) {
  results::print(std::string(answer_start).append(results::format_json(answer)).append(answer_end));
}

std::optional<json::value> answer_in(const ProcessEnd& end) {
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
