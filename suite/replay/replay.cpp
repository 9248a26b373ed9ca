#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/convert.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/bench/exchange_recipe.hpp>
#include <fusedstep/suite/replay/replay.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using reference::Array;
using reference::Values;

struct Outcome {
  std::vector<Array> params;
  std::vector<std::int64_t> skipped = {};
  double grad_scale = 1;
};

/// Whether an exchange that was skipped has overflowed, rather than had nothing to add.
bool has_samples(const std::vector<reference::Worker>& workers) {
  return std::ranges::any_of(workers, [](const auto& worker) { return worker.samples > 0; });
}

AllReduceOptions exchange_options(const ReplayCase& replay, const StepOptions& step_options) {
  AllReduceOptions options = replay.exchange;
  options.encoding.seed = step_options.seed;
  return options;
}

Outcome run_reference(const ReplayCase& replay, const StepOptions& step_options) {
  std::vector<reference::Parameter> parameters;
  parameters.reserve(replay.params.size());
  for (std::size_t i = 0; i < replay.params.size(); ++i) {
    parameters.push_back({replay.params[i],
                          resolve_settings(find_rule(replay.rule), replay.options[i]),
                          replay.options[i].state});
  }
  Outcome outcome;
  reference::Exchange<float> exchange(reference_rules(exchange_options(replay, step_options)));
  exchange.allow_undo();
  reference::Optimizer optimizer(replay.rule, step_options);
  for (std::int64_t step = 0; step < std::ssize(replay.steps); ++step) {
    const double scale = optimizer.grad_scale();
    const auto means = exchange.all_reduce(replay.steps[step]);
    std::vector<std::optional<Array>> gradients(parameters.size());
    for (std::size_t i = 0; means && i < gradients.size(); ++i) {
      if (const auto& mean = (*means)[i])
        gradients[i] = reference::array_of(*mean, replay.params[i].type);
    }
    if (!means && has_samples(replay.steps[step])) optimizer.skip_step();
    if (!means || !optimizer.step(parameters, gradients)) {
      outcome.skipped.push_back(step);
      if (means) exchange.undo();
    }
    exchange.rescale_residuals(optimizer.grad_scale() / scale);
  }
  for (reference::Parameter& parameter : parameters)
    outcome.params.push_back(std::move(parameter.weights));
  outcome.grad_scale = optimizer.grad_scale();
  return outcome;
}

/// Zeroed tensors of the arrays' sizes and types.
class Room {
 public:
  Room(const Executor& executor, const std::string& label, const std::vector<Array>& like) {
    for (const Array& array : like) {
      // Never without an address, or an empty tensor would pass for none.
      const Buffer& buffer = buffers_.emplace_back(executor, label, std::ssize(array.bytes) + 1);
      tensors.emplace_back(buffer.as<std::byte>(), array.type, array.size);
    }
  }

  std::vector<Tensor> tensors;

 private:
  std::vector<Buffer> buffers_;
};

/// Returns the means, in `room`, or nothing if the exchange is skipped.
std::optional<std::vector<Tensor>> exchange_step(const Executor& executor, AllReduce& all_reduce,
                                                 const std::vector<reference::Worker>& workers,
                                                 const Arena& room) {
  std::vector<Tensor> means(room.tensors().size());
  for (const reference::Worker& worker : workers) {
    for (std::size_t i = 0; i < means.size(); ++i) {
      if (worker.gradients[i]) means[i] = room.tensors()[i];
    }
  }

  const WorkerRange local = all_reduce.local_workers();
  std::vector<Arena> arenas;
  std::vector<std::vector<Tensor>> gradients(local.count, std::vector<Tensor>(means.size()));
  std::vector<Contribution> contributions;
  for (int w = 0; w < local.count; ++w) {
    const reference::Worker& worker = workers[local.first + w];
    const Arena& arena =
        arenas.emplace_back(executor, "gradients", detail::sizes_of(room.tensors()));
    for (std::size_t i = 0; i < means.size(); ++i) {
      const std::optional<Values>& gradient = worker.gradients[i];
      if (!gradient) continue;
      gradients[w][i] = arena.tensors()[i];
      executor.upload(gradients[w][i].data(), gradient->data(), gradients[w][i].bytes());
    }
    contributions.push_back({gradients[w], worker.samples});
  }
  if (all_reduce.run(contributions, means).skipped()) return std::nullopt;
  return means;
}

/// Takes all steps on `weights`. The outcome's `params` are left for the caller to read.
Outcome run_kernels(const Job& job, const ReplayCase& replay, const StepOptions& step_options,
                    const std::vector<Tensor>& weights) {
  const Executor& executor = job.executor();
  const std::vector<std::int64_t> sizes = detail::sizes_of(weights);
  std::vector<ParamGroup> groups;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    executor.upload(weights[i].data(), replay.params[i].bytes.data(), weights[i].bytes());
    groups.push_back({.params = {weights[i]}, .options = replay.options[i]});
  }
  Optimizer optimizer(executor, groups, replay.rule, {}, step_options);
  AllReduceOptions options = exchange_options(replay, step_options);
  options.bucket_bytes = job.options().bucket_bytes;
  AllReduce all_reduce(executor, job.transport(), sizes, options);
  all_reduce.allow_undo(true);
  const Arena room(executor, "means", sizes);
  const Room rounded(executor, "gradients", replay.params);

  Outcome outcome{replay.params};
  for (std::int64_t step = 0; step < std::ssize(replay.steps); ++step) {
    const double scale = optimizer.grad_scale();
    const auto means = exchange_step(executor, all_reduce, replay.steps[step], room);
    std::vector<Tensor> gradients(sizes.size());
    for (std::size_t i = 0; means && i < sizes.size(); ++i) {
      if (!(*means)[i].absent()) gradients[i] = rounded.tensors[i];
    }
    if (means) convert(executor, *means, gradients);
    if (!means && has_samples(replay.steps[step])) optimizer.skip_step();
    if (!means || optimizer.step(gradients).skipped()) {
      outcome.skipped.push_back(step);
      all_reduce.undo();
    }
    all_reduce.rescale_residuals(optimizer.grad_scale() / scale);
  }
  outcome.grad_scale = optimizer.grad_scale();
  return outcome;
}

/// How the outcome departs from what the case expects. Empty if it does not.
std::string departure(const Outcome& outcome, const Expectation& expect) {
  if (expect.skipped && std::set(expect.skipped->begin(), expect.skipped->end()) !=
                            std::set(outcome.skipped.begin(), outcome.skipped.end())) {
    return fmt::format("skipped is {}, but the case expects {}", outcome.skipped, *expect.skipped);
  }
  for (std::size_t tensor = 0; expect.params && tensor < outcome.params.size(); ++tensor) {
    const std::vector<double> values = reference::values_of<double>(outcome.params[tensor]);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double found = values[i];
      const double wanted = (*expect.params)[tensor][i];
      const bool close =
          std::isfinite(wanted)
              ? std::abs(found - wanted) <= expect.atol + expect.rtol * std::abs(wanted)
              : found == wanted || (std::isnan(found) && std::isnan(wanted));
      if (!close)
        return fmt::format("params[{}][{}] is {}, but the case expects {}", tensor, i, found,
                           wanted);
    }
  }
  return "";
}

json::object outcome_to_json(const Outcome& outcome, const std::string& digest) {
  json::array params;
  for (const Array& tensor : outcome.params) {
    json::array values;
    for (const double x : reference::values_of<double>(tensor)) {
      if (std::isfinite(x)) {
        values.emplace_back(x);
      } else {
        values.emplace_back(std::isnan(x) ? "nan" : fmt::to_string(x));
      }
    }
    params.push_back(std::move(values));
  }
  return {{"params", std::move(params)},
          {"skipped", json::array(outcome.skipped.begin(), outcome.skipped.end())},
          {"digest", digest}};
}

}  // namespace

ExitCode replay(const Job& job, const ReplayCase& replay_case, const std::string& out) {
  StepOptions step_options = replay_case.step;
  step_options.seed = job.options().seed;
  const Outcome twin = run_reference(replay_case, step_options);
  const Room weights(job.executor(), "weights", replay_case.params);
  Outcome outcome = run_kernels(job, replay_case, step_options, weights.tensors);

  CheckResult checked =
      check_arrays(job, {{"weights", weights.tensors}}, 1 << 16, [&](const Slice& slice) {
        const Array& whole = twin.params[slice.tensor];
        const auto first = whole.bytes.begin() + byte_size(whole.type, slice.offset);
        return std::vector<Array>{
            {whole.type, slice.count, {first, first + byte_size(whole.type, slice.count)}}};
      });
  for (std::size_t i = 0; i < outcome.params.size(); ++i) {
    std::vector<std::byte>& bytes = outcome.params[i].bytes;
    job.executor().download(bytes.data(), weights.tensors[i].data(), bytes.size());
  }
  if (checked.fault.empty() && outcome.skipped != twin.skipped) {
    checked.fault =
        fmt::format("skipped is {}, but the reference has {}", outcome.skipped, twin.skipped);
  }
  if (checked.fault.empty() && outcome.grad_scale != twin.grad_scale) {
    checked.fault = fmt::format("grad_scale is {}, but the reference has {}", outcome.grad_scale,
                                twin.grad_scale);
  }
  if (checked.fault.empty()) checked.fault = departure(outcome, replay_case.expect);

  job.ranks().on_root([&] {
    json::object printed = outcome_to_json(outcome, checked.digest);
    if (step_options.dynamic_scale) printed["grad_scale"] = outcome.grad_scale;
    const std::string text = results::format_json(printed);
    results::print(text);
    if (!out.empty()) results::write_file(out, text);
  });
  if (job.ranks().max(checked.fault.empty() ? 0 : 1) == 0) return ExitCode::ok;
  job.ranks().tell("wrong: " + checked.fault);
  return ExitCode::wrong;
}

}  // namespace fusedstep::suite
