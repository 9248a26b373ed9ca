#include <limits>

#include <fmt/core.h>

#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/json_node.hpp>
#include <fusedstep/suite/replay/replay_case.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

using results::Node;

double read_value(const Node& node) {
  if (!node.value().is_string()) return node.number();
  const std::string_view text = trimmed(node.value().get_string());
  const bool negative = text.starts_with('-');
  const std::string word = folded(text.substr(negative || text.starts_with('+') ? 1 : 0));
  if (word == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (word != "inf" && word != "infinity")
    node.fail(R"(expected a number, "inf", "-inf" or "nan")");
  return (negative ? -1 : 1) * std::numeric_limits<double>::infinity();
}

/// The items of a list that must have one for each of something else.
std::vector<Node> items_for(const Node& node, std::size_t count, std::string_view of_what) {
  std::vector<Node> items = node.items();
  if (items.size() != count) {
    node.fail(fmt::format("has {} items, but there are {} {}", items.size(), count, of_what));
  }
  return items;
}

template <class Real>
std::vector<Real> read_values(const std::vector<Node>& items) {
  std::vector<Real> values;
  values.reserve(items.size());
  for (const Node& item : items) values.push_back(static_cast<Real>(read_value(item)));
  return values;
}

/// Adds an object's settings to `options`. It may have one other key.
void read_settings(const Node& node, std::string_view other_key, const std::string& rule,
                   RuleOptions& options) {
  const RuleInfo& info = *results::at_place(node.place(), [&] { return &find_rule(rule); });
  std::vector<std::string_view> keys{other_key};
  for (const SettingInfo& setting : setting_table()) {
    keys.push_back(setting.name);
    if (const auto value = node.find(setting.name)) options.*setting.option = value->number();
  }
  node.allow_only(keys);
  results::at_place(node.place(), [&] { resolve_settings(info, options); });
}

void read_group(const Node& group, ReplayCase& replay, std::vector<bool>& grouped) {
  RuleOptions options;
  read_settings(group, "tensors", replay.rule, options);
  for (const Node& index : group.at("tensors").items()) {
    const auto tensor = static_cast<std::size_t>(index.count());
    if (tensor >= grouped.size())
      index.fail(fmt::format("there are only {} tensors", grouped.size()));
    if (grouped[tensor]) index.fail(fmt::format("tensor {} is already in a group", tensor));
    grouped[tensor] = true;
    replay.overrides[tensor] = options;
  }
}

reference::Gradients read_gradients(const Node& worker,
                                    const std::vector<reference::Values>& params) {
  if (worker.value().is_null()) return reference::Gradients(params.size());
  reference::Gradients gradients;
  for (const Node& tensor : items_for(worker, params.size(), "tensors")) {
    const std::size_t size = params[gradients.size()].size();
    gradients.emplace_back();
    if (tensor.value().is_null()) continue;
    gradients.back() = read_values<float>(items_for(tensor, size, "values in the tensor"));
  }
  return gradients;
}

std::vector<reference::Worker> read_step(const Node& step, const ReplayCase& replay) {
  step.allow_only({"grads", "samples", "about"});
  const Node grads = step.at("grads");
  std::vector<reference::Worker> workers;
  for (const Node& worker : replay.steps.empty() ? grads.items()
                                                 : items_for(grads, replay.steps[0].size(),
                                                             "workers in the first step")) {
    workers.push_back({read_gradients(worker, replay.params)});
  }
  if (workers.empty() || workers.size() > max_workers) {
    grads.fail(fmt::format("there must be from 1 to {} workers", max_workers));
  }
  if (const auto samples = step.find("samples")) {
    auto worker = workers.begin();
    for (const Node& count : items_for(*samples, workers.size(), "workers")) {
      if (count.count() > max_samples) count.fail("a worker can have at most 2^40 samples");
      (worker++)->samples = count.count();
    }
  }
  return workers;
}

Expectation read_expectation(const Node& node, const std::vector<reference::Values>& params) {
  node.allow_only({"params", "skipped", "rtol", "atol", "source", "about"});
  Expectation expect;
  if (const auto tensors = node.find("params")) {
    auto& expected = expect.params.emplace();
    for (const Node& tensor : items_for(*tensors, params.size(), "tensors")) {
      const std::size_t size = params[expected.size()].size();
      expected.push_back(read_values<double>(items_for(tensor, size, "values in the tensor")));
    }
  }
  if (const auto skipped = node.find("skipped")) {
    auto& steps = expect.skipped.emplace();
    for (const Node& step : skipped->items()) steps.push_back(step.count());
  }
  for (const auto& [key, tolerance] : {std::pair{"rtol", &expect.rtol}, {"atol", &expect.atol}}) {
    const std::optional<Node> given = node.find(key);
    if (!given) continue;
    *tolerance = given->number();
    if (*tolerance < 0) given->fail("a tolerance cannot be negative");
  }
  return expect;
}

}  // namespace

ReplayCase read_replay_case(const std::string& path) {
  const boost::json::value document = results::read_json(path);
  const Node top(document, path);
  top.allow_only({"about", "optimizer", "groups", "codec", "params", "steps", "expect"});

  ReplayCase replay;
  replay.file_hash = std::hash<boost::json::value>()(document);
  replay.rule = folded(top.at("optimizer").at("name").text());
  read_settings(top.at("optimizer"), "name", replay.rule, replay.options);
  if (const auto codec = top.find("codec")) {
    replay.codec = folded(codec->text());
    results::at_place(path, [&] { find_codec(replay.codec); });
  }
  for (const Node& tensor : top.at("params").items()) {
    replay.params.push_back(read_values<float>(tensor.items()));
  }
  replay.overrides.resize(replay.params.size());
  if (const auto groups = top.find("groups")) {
    std::vector<bool> grouped(replay.params.size());
    for (const Node& group : groups->items()) read_group(group, replay, grouped);
  }
  for (const Node& step : top.at("steps").items()) replay.steps.push_back(read_step(step, replay));
  if (const auto expect = top.find("expect"))
    replay.expect = read_expectation(*expect, replay.params);
  return replay;
}

}  // namespace fusedstep::suite
