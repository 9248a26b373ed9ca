#include <limits>

#include <fmt/core.h>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/json_node.hpp>
#include <fusedstep/suite/cases/exchange_options.hpp>
#include <fusedstep/suite/cases/update_options.hpp>
#include <fusedstep/suite/replay/replay_case.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::Node;

double read_number(const Node& node) {
  if (!node.value().is_string()) return node.number();
  const std::string_view text = trimmed(node.value().get_string());
  const bool negative = text.starts_with('-');
  const std::string word = normalized_name(text.substr(negative || text.starts_with('+') ? 1 : 0));
  if (word == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (word != "inf" && word != "infinity")
    node.fail(R"(expected a number, "inf", "-inf" or "nan")");
  return (negative ? -1 : 1) * std::numeric_limits<double>::infinity();
}

void require_length(const Node& node, std::size_t count, std::string_view of_what) {
  if (node.list().size() != count)
    node.fail(fmt::format("has {} items, but there are {} {}", node.list().size(), count, of_what));
}

/// Returns the items of a list, which must have `count` of them. An error calls them `of_what`.
std::vector<Node> items_for(const Node& node, std::size_t count, std::string_view of_what) {
  require_length(node, count, of_what);
  return node.items();
}

template <class Real>
std::vector<Real> read_values(const Node& node) {
  std::vector<Real> values;
  values.reserve(node.list().size());
  for (const json::value& item : node.list()) {
    values.push_back(static_cast<Real>(item.is_number() ? item.to_number<double>()
                                                        : read_number(node.item(values.size()))));
  }
  return values;
}

/// Refuses a case that would take too much memory or time. The file's size is no bound, since one
/// `null` stands for a whole worker's gradients.
void require_small_enough(const Node& steps, const std::vector<reference::Array>& params) {
  if (steps.list().empty()) return;
  const Node grads = steps.item(0).at("grads");
  const auto workers = static_cast<double>(grads.list().size());
  if (workers == 0 || workers > max_workers)
    grads.fail(fmt::format("there must be from 1 to {} workers", max_workers));
  double values = 0;
  for (const reference::Array& param : params) values += static_cast<double>(param.size);
  if (workers * values > 0x1p28) grads.fail("workers times values must be at most 2^28");
  if (workers * static_cast<double>(steps.list().size() * params.size()) > 0x1p24)
    steps.fail("steps times workers times tensors must be at most 2^24");
}

/// Sets the options of `table` that an object has. The object may also have the `other_keys`.
void read_options(const Node& node, const OptionTable& table,
                  std::vector<std::string_view> other_keys) {
  other_keys.reserve(other_keys.size() + table.size());
  for (const Option& option : table) other_keys.push_back(option.name);
  node.allow_only(other_keys);
  for (const Option& option : table) {
    const std::optional<Node> given = node.find(option.name);
    if (!given) continue;
    const OptionValue value = read_value(option.field.type, *given);
    results::with_error_prefix(node.place(), [&] { option.field.set(value); });
  }
}

/// Returns the options of the optimizer, overridden by those of one of its groups.
UpdateOptions read_group(const Node& node, UpdateOptions options) {
  read_options(node, join_tables({hyperparameter_table(options), storage_table(options)}),
               {"tensors"});
  results::with_error_prefix(node.place(), [&] { validate_update(options, 0); });
  return options;
}

UpdateOptions read_optimizer(const Node& node, ReplayCase& replay) {
  UpdateOptions options{.optimizer = normalized_name(node.at("name").text())};
  read_options(
      node,
      join_tables({scaling_table(options), hyperparameter_table(options), storage_table(options)}),
      {"name"});
  // A copy is validated, so that a group does not inherit a `dtype` that was never given.
  UpdateOptions canonical = options;
  replay.step =
      results::with_error_prefix(node.place(), [&] { return validate_update(canonical, 0).step; });
  replay.step.guard = true;
  replay.rule = options.optimizer;
  return options;
}

void read_params(const Node& top, const UpdateOptions& common, ReplayCase& replay) {
  const std::vector<Node> tensors = top.at("params").items();
  std::vector<std::optional<DataType>> grouped(tensors.size());
  replay.options.assign(tensors.size(), common.rule);
  const std::optional<Node> groups = top.find("groups");
  for (const Node& group : groups ? groups->items() : std::vector<Node>()) {
    const UpdateOptions own = read_group(group, common);
    for (const Node& index : group.at("tensors").items()) {
      const auto tensor = static_cast<std::size_t>(index.count());
      if (tensor >= tensors.size())
        index.fail(fmt::format("there are only {} tensors", tensors.size()));
      if (grouped[tensor]) index.fail(fmt::format("tensor {} is already in a group", tensor));
      grouped[tensor] = own.weights_type();
      replay.options[tensor] = own.rule;
    }
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    replay.params.push_back(reference::array_of(read_values<double>(tensors[i]),
                                                grouped[i].value_or(common.weights_type())));
  }
}

reference::Gradients read_gradients(const Node& worker,
                                    const std::vector<reference::Array>& params) {
  if (worker.value().is_null()) return reference::Gradients(params.size());
  reference::Gradients gradients;
  for (const Node& tensor : items_for(worker, params.size(), "tensors")) {
    const std::size_t size = params[gradients.size()].size;
    gradients.emplace_back();
    if (tensor.value().is_null()) continue;
    require_length(tensor, size, "values in the tensor");
    gradients.back() = read_values<float>(tensor);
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
  if (const auto samples = step.find("samples")) {
    auto worker = workers.begin();
    for (const Node& count : items_for(*samples, workers.size(), "workers")) {
      if (count.count() > max_samples) count.fail("a worker can have at most 2^40 samples");
      (worker++)->samples = count.count();
    }
  }
  return workers;
}

/// Reads a codec, which is given by its name, or as an object with a name and settings.
void read_codec(const Node& node, AllReduceOptions& options) {
  EncodingOptions encoding;
  if (node.value().is_object()) read_options(node, encoding_table(encoding), {"name"});
  options.codec = normalized_name((node.value().is_object() ? node.at("name") : node).text());
  results::with_error_prefix(node.place(), [&] {
    encoding.apply_to(options);
    detail::require_valid_encoding(find_codec(options.codec), options.encoding);
    detail::require_valid(detail::with_defaults({detail::Operation::all_reduce, {}, options}, 1),
                          1);
  });
}

Expectation read_expectation(const Node& node, const std::vector<reference::Array>& params) {
  node.allow_only({"params", "skipped", "rtol", "atol", "source", "about"});
  Expectation expect;
  if (const auto tensors = node.find("params")) {
    auto& expected = expect.params.emplace();
    for (const Node& tensor : items_for(*tensors, params.size(), "tensors")) {
      const std::size_t size = params[expected.size()].size;
      require_length(tensor, size, "values in the tensor");
      expected.push_back(read_values<double>(tensor));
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
  const UpdateOptions common = read_optimizer(top.at("optimizer"), replay);
  read_params(top, common, replay);
  require_small_enough(top.at("steps"), replay.params);
  for (const Node& step : top.at("steps").items()) replay.steps.push_back(read_step(step, replay));
  replay.exchange.workers = replay.steps.empty() ? 0 : static_cast<int>(replay.steps[0].size());
  if (const auto codec = top.find("codec")) read_codec(*codec, replay.exchange);
  if (const auto expect = top.find("expect"))
    replay.expect = read_expectation(*expect, replay.params);
  return replay;
}

}  // namespace fusedstep::suite
