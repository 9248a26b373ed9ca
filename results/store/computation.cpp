#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>

#include <boost/container_hash/hash.hpp>
#include <fmt/format.h>

#include <fusedstep/results/store/computation.hpp>

namespace fusedstep::results {
namespace {

/// Parameters as text, sorted by name. A number is in its shortest form, so that 1.0 is "1".
using ParamTexts = std::map<std::string_view, std::string>;

struct ParamRule {
  ParamRole role;
  /// What the parameter is where `params` lack it. It is empty if validation always records the
  /// parameter or always unsets its default, and if `fill_dependent_defaults` gives it.
  std::string_view default_value = {};
};

const std::map<std::string_view, ParamRule>& param_rules() {
  using enum ParamRole;
  static const std::map<std::string_view, ParamRule> rules{
      // The launch.
      {"ranks", {speed}},
      {"threads", {speed}},
      {"device", {speed}},
      {"kernel_launcher", {speed, "kokkos"}},
      {"simd", {speed}},
      {"transport", {speed, "auto"}},
      // The inputs. `CaseSummary` has the weights' digest or time.
      {"model", {superseded}},
      {"grads", {superseded}},
      {"data", {superseded}},
      {"model_digest", {superseded}},
      {"model_modified", {superseded}},
      {"shapes", {result}},
      {"data_digest", {result}},
      {"widths", {result}},
      // The optimizer.
      {"optimizer", {result}},
      {"lr", {result}},
      {"beta1", {result}},
      {"beta2", {result}},
      {"eps", {result}},
      {"weight_decay", {result}},
      {"momentum", {result, "0"}},
      {"dampening", {result, "0"}},
      {"lr_decay", {result, "0"}},
      {"nesterov", {result, "false"}},
      {"amsgrad", {result, "false"}},
      {"maximize", {result, "false"}},
      {"bias_correction", {result, "true"}},
      {"dtype", {result}},
      {"state", {result}},
      {"clip_norm", {result}},
      {"grad_scale", {result}},
      {"dynamic_scale", {result, "false"}},
      {"guard", {result}},
      {"copy", {speed}},
      {"layout", {speed}},
      // The exchange.
      {"op", {result}},
      {"bytes", {result}},
      {"codec", {result}},
      {"workers", {result}},
      {"groups", {result}},
      {"block", {result}},
      {"by_column", {result}},
      {"sign_mode", {result}},
      {"rounding", {result}},
      {"residuals", {result}},
      {"exact_below", {result}},
      {"bucket_splits", {speed}},
      // Training.
      {"batch", {result}},
      {"batch_per_worker", {superseded}},
      {"steps", {result}},
      {"epochs", {superseded}},
      {"schedule", {result}},
      {"schedule_steps", {result}},
      {"warmup_steps", {result}},
      {"fp32_layers", {result}},
      {"exact_steps", {result}},
      {"residual_decay", {result}},
      {"distribute_after_samples", {result}},
      {"async", {result}},
      {"overlap", {speed, "true"}},
      {"speeds", {speed}},
      {"slow_rank", {speed}},
      {"slowdown", {speed}},
      // Searches. `batch` and `lr` record what they found.
      {"auto_lr", {superseded}},
      {"auto_batch", {superseded}},
      {"mode", {rate_search, "exponential"}},
      {"search_steps", {rate_search, "100"}},
      {"min_lr", {rate_search, "1e-08"}},
      {"max_lr", {rate_search, "1"}},
      {"stop_factor", {rate_search, "4"}},
      {"smoothing", {rate_search, "0.98"}},
      {"start", {superseded}},
      {"max_batch", {superseded}},
      {"max_trials", {superseded}},
      {"memory_limit", {superseded}},
      {"rounds", {speed}},
      {"pairs", {speed}},
      // Checkpoints.
      {"dir", {speed}},
      {"per_rank", {speed}},
      {"checkpoint_layout", {speed, "auto"}}};
  return rules;
}

const ParamTexts* defaults_of_optimizer(const std::string& optimizer) {
  const auto like_adam = [](const char* eps, const char* weight_decay) {
    return ParamTexts{{"lr", "0.001"},
                      {"beta1", "0.9"},
                      {"beta2", "0.999"},
                      {"eps", eps},
                      {"weight_decay", weight_decay}};
  };
  static const std::map<std::string, ParamTexts> defaults{
      {"adam", like_adam("1e-08", "0")},
      {"adamw", like_adam("1e-08", "0.01")},
      {"lamb", like_adam("1e-06", "0.01")},
      {"sgd", {{"lr", "0.001"}, {"weight_decay", "0"}}},
      {"adagrad", {{"lr", "0.01"}, {"eps", "1e-10"}, {"weight_decay", "0"}}},
      {"lion", {{"lr", "0.0001"}, {"beta1", "0.9"}, {"beta2", "0.99"}, {"weight_decay", "0"}}}};
  const auto found = defaults.find(optimizer);
  return found != defaults.end() ? &found->second : nullptr;
}

std::string text_or_empty(const ParamTexts& params, std::string_view name) {
  const auto found = params.find(name);
  return found != params.end() ? found->second : "";
}

/// Adds the defaults that depend on other parameters.
void fill_dependent_defaults(ParamTexts& params) {
  if (const ParamTexts* defaults = defaults_of_optimizer(text_or_empty(params, "optimizer")))
    params.insert(defaults->begin(), defaults->end());
  params.try_emplace("dtype", "f32");
  params.try_emplace("state", params["dtype"] == "f64" ? "f64" : "f32");
  const bool scales_dynamically = text_or_empty(params, "dynamic_scale") == "true";
  params.try_emplace("grad_scale", scales_dynamically ? "65536" : "1");
  if (scales_dynamically || params.contains("clip_norm")) params["guard"] = "true";
}

/// Gives one spelling to the options of a search that a report holds as they were typed.
void normalize_search(ParamTexts& params) {
  const auto lowered = [&](std::string_view name) {
    std::string text = text_or_empty(params, name);
    for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return text;
  };
  // The other modes are those of the search for the batch.
  if (params.contains("mode"))
    params["mode"] = lowered("mode").find("linear") != std::string::npos ? "linear" : "exponential";
  // "off" and its synonyms mean 0, which is what `strtod` makes of them.
  if (params.contains("stop_factor"))
    params["stop_factor"] = fmt::to_string(std::strtod(params["stop_factor"].c_str(), nullptr));
}

/// Removes the parameters that have no effect in this case.
void drop_unused(std::string_view kind, ParamTexts& params) {
  // These take the values of worker 0 alone.
  const std::string op = text_or_empty(params, "op");
  if (op == "broadcast" || op == "encode" || op == "decode") params.erase("workers");
  // The digest of this search is that of its check, whose batch is fixed.
  if (kind == "tune/batch") params.erase("batch");
  if (kind == "tune/lr") params.erase("lr");
  // Other schedules use `schedule_steps` only for percentages, which are recorded in steps.
  const std::string schedule = text_or_empty(params, "schedule");
  if (schedule != "cosine" ||
      text_or_empty(params, "schedule_steps") == text_or_empty(params, "steps"))
    params.erase("schedule_steps");
  if (schedule == "warmup") params["schedule"] = "constant";
}

/// Returns the first two words of an id, such as "train/fit".
std::string_view first_two_words(std::string_view id) {
  return id.substr(0, id.find('/', id.find('/') + 1));
}

/// Returns what `verify` and `reproduce` put before the id of an ordinary case: "verify/ROUND/" or
/// "reproduce/".
std::string_view prefix_of(std::string_view id) {
  if (id.starts_with("verify/")) return id.substr(0, first_two_words(id).size() + 1);
  return id.starts_with("reproduce/") ? id.substr(0, id.find('/') + 1) : "";
}

/// Returns the part of an id that begins with `start`, or an empty string.
std::string_view part_of_id(std::string_view id, std::string_view start) {
  const std::size_t at = id.find(start);
  return at == std::string_view::npos ? "" : id.substr(at, id.find('/', at + 1) - at);
}

/// Removes a parameter, and returns its number, or 0 if there is none.
double take_number(ParamTexts& params, std::string_view name) {
  const double value = std::strtod(text_or_empty(params, name).c_str(), nullptr);
  params.erase(name);
  return value;
}

/// Returns whether the sizes in `shapes` do not say all that the case uses of a model without
/// weights: columns follow the tensors' shapes, and layers their names.
bool needs_model_name(const ParamTexts& params) {
  if (params.contains("model_digest") || params.contains("model_modified")) return false;
  return params.contains("by_column") || params.contains("fp32_layers") ||
         !params.contains("shapes");
}

}  // namespace

std::optional<ParamRole> role_of_param(std::string_view name) {
  const auto found = param_rules().find(name);
  return found != param_rules().end() ? std::optional(found->second.role) : std::nullopt;
}

Computation computation_of(const CaseResult& result) {
  // The cases of `accept` belong to their hosts, and have no ranks.
  if (!result.params.contains("ranks")) return {};
  const std::string_view id = result.id;
  const std::string_view prefix = prefix_of(id);
  const std::string_view kind = first_two_words(id.substr(prefix.size()));

  ParamTexts params;
  for (const auto& member : result.params) {
    const json::value& value = member.value();
    params.emplace(member.key(), value.is_number() ? fmt::to_string(value.to_number<double>())
                                                   : plain_text(value));
  }
  fill_dependent_defaults(params);
  normalize_search(params);
  drop_unused(kind, params);

  Computation found{.lr = take_number(params, "lr"), .workers = take_number(params, "workers")};
  std::map<ParamRole, std::size_t> hashes;
  for (const auto& [name, text] : params) {
    const auto known = param_rules().find(name);
    const ParamRule rule =
        known != param_rules().end() ? known->second : ParamRule{ParamRole::result};
    if (text == rule.default_value) continue;
    boost::hash_combine(hashes[rule.role], name);
    boost::hash_combine(hashes[rule.role], text);
  }
  found.settings = hashes[ParamRole::result];
  boost::hash_combine(found.settings, kind);
  boost::hash_combine(found.settings, params.contains("grads"));
  if (needs_model_name(params)) boost::hash_combine(found.settings, text_or_empty(params, "model"));
  if (kind == "tune/lr") {
    boost::hash_combine(found.settings, hashes[ParamRole::rate_search]);
  } else if (member_at(result.details, "lr_search/lr").is_number()) {
    // A percentage comes to other steps in the search than in the training, which `params` record.
    boost::hash_combine(hashes[ParamRole::rate_search], part_of_id(id, "/exact_steps="));
    found.rate_search = hashes[ParamRole::rate_search] | 1U;
  }

  found.work = hashes[ParamRole::speed];
  boost::hash_combine(found.work, found.settings);
  boost::hash_combine(found.work, prefix);
  boost::hash_combine(found.work, found.lr);
  // What the digest does not depend on can still change the time.
  for (const char* name : {"workers", "batch"}) boost::hash_combine(found.work, result.param(name));
  return found;
}

bool must_agree(const Computation& one, const Computation& other) {
  return one.is_known() && one.settings == other.settings && one.workers == other.workers &&
         (one.lr == other.lr || (one.rate_search != 0 && one.rate_search == other.rate_search));
}

}  // namespace fusedstep::results
