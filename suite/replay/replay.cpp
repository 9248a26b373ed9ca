#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/reference/comm/strategy.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/bench/exchange_config.hpp>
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
  reference::StrategySettings settings{
      .exchange = reference_settings(exchange_options(replay, step_options)),
      .clips = step_options.clip_norm.has_value()};
  parameters.reserve(replay.params.size());
  settings.types.reserve(replay.params.size());
  for (std::size_t i = 0; i < replay.params.size(); ++i) {
    parameters.push_back({replay.params[i],
                          resolve_settings(find_rule(replay.rule), replay.options[i]),
                          replay.options[i].state});
    settings.types.push_back(replay.params[i].type);
  }
  reference::Strategy strategy(settings);
  reference::Optimizer optimizer(replay.rule, step_options);

  const auto updates = [&](const std::vector<reference::Worker>& workers) {
    const auto means = strategy.step(workers, optimizer.grad_scale()).value().means;
    if (!means) {
      optimizer.skip_step();
      return false;
    }
    std::vector<std::optional<Array>> gradients(parameters.size());
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (const auto& mean = (*means)[i])
        gradients[i] = reference::array_of(*mean, settings.types[i]);
    }
    return optimizer.step(parameters, gradients);
  };
  Outcome outcome;
  for (std::int64_t step = 0; step < std::ssize(replay.steps); ++step) {
    const std::vector<reference::Worker>& workers = replay.steps[step];
    if (!has_samples(workers) || !updates(workers)) outcome.skipped.push_back(step);
  }
  for (reference::Parameter& parameter : parameters)
    outcome.params.push_back(std::move(parameter.weights));
  outcome.grad_scale = optimizer.grad_scale();
  return outcome;
}

/// Copies of some arrays, in the executor's memory.
class UploadedArrays {
 public:
  UploadedArrays(const Executor& executor, const std::vector<Array>& arrays) {
    for (const Array& array : arrays) {
      // The extra byte gives an empty tensor an address, which tells it from an absent one.
      const Buffer& buffer =
          buffers_.emplace_back(executor, "weights", std::ssize(array.bytes) + 1);
      tensors.emplace_back(buffer.as<std::byte>(), array.type, array.size);
      executor.upload(buffer.as<std::byte>(), array.bytes.data(), array.bytes.size());
    }
  }

  std::vector<Tensor> tensors;

 private:
  std::vector<Buffer> buffers_;
};

/// Gives the optimizer the local workers' gradients. Returns whether it has updated the weights.
bool take_step(DistributedOptimizer& optimizer, const std::vector<reference::Worker>& workers) {
  const Executor& executor = optimizer.inner().executor();
  std::vector<std::int64_t> sizes = detail::sizes_of(optimizer.inner().params());
  const std::size_t tensors = sizes.size();
  sizes.push_back(1);  // This gives empty tensors an address in an arena.

  // In a replay case, the gradient of a worker without samples counts as zeros, so its tensor takes
  // the step. The optimizer ignores such a worker, so the others bring the zeros.
  std::vector<bool> needs_zeros(tensors);
  for (const reference::Worker& worker : workers) {
    for (std::size_t i = 0; worker.samples == 0 && i < tensors; ++i)
      needs_zeros[i] = needs_zeros[i] || worker.gradients[i];
  }

  const WorkerRange local = optimizer.local_workers();
  std::vector<Arena> arenas;
  std::vector<std::vector<Tensor>> gradients(local.count, std::vector<Tensor>(tensors));
  std::vector<WorkerBatch> batches;
  batches.reserve(local.count);
  for (int w = 0; w < local.count; ++w) {
    const reference::Worker& worker = workers[local.first + w];
    const Arena& arena = arenas.emplace_back(executor, "gradients", sizes);
    for (std::size_t i = 0; i < tensors; ++i) {
      const std::optional<Values>& given = worker.gradients[i];
      if (given || needs_zeros[i]) gradients[w][i] = arena.tensors()[i];
      if (given) executor.upload(gradients[w][i].data(), given->data(), gradients[w][i].bytes());
    }
    batches.push_back({.gradients = gradients[w], .sums = {.samples = worker.samples}});
  }
  return optimizer.step(batches) && !optimizer.last().skipped();
}

/// Takes all steps on `weights`. The outcome's `params` are left for the caller to read.
Outcome run_kernels(const Job& job, const ReplayCase& replay, const StepOptions& step_options,
                    const std::vector<Tensor>& weights) {
  std::vector<ParamGroup> groups;
  groups.reserve(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i)
    groups.push_back({.params = {weights[i]}, .options = replay.options[i]});
  Strategy strategy{.exchange = exchange_options(replay, step_options),
                    .exchange_type = DataType::f32};
  strategy.exchange.bucket_bytes = job.options().bucket_bytes;
  DistributedOptimizer optimizer(Optimizer(job.executor(), groups, replay.rule, {}, step_options),
                                 job.transport(), strategy);

  Outcome outcome{.params = replay.params};
  for (std::int64_t step = 0; step < std::ssize(replay.steps); ++step) {
    if (!take_step(optimizer, replay.steps[step])) outcome.skipped.push_back(step);
  }
  outcome.grad_scale = optimizer.inner().grad_scale();
  return outcome;
}

/// Returns how the outcome differs from what the case expects, or an empty string.
std::string mismatch_with(const Outcome& outcome, const Expectation& expect) {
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

/// Collective. Runs the case into `outcome`, and compares that with the reference and with what the
/// case expects.
CheckResult run_and_check(const Job& job, const ReplayCase& replay_case, Outcome& outcome) {
  StepOptions step_options = replay_case.step;
  step_options.seed = job.options().seed;
  const Outcome twin = run_reference(replay_case, step_options);
  const UploadedArrays weights(job.executor(), replay_case.params);
  outcome = run_kernels(job, replay_case, step_options, weights.tensors);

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
  if (checked.fault.empty()) checked.fault = mismatch_with(outcome, replay_case.expect);
  return checked;
}

}  // namespace

CheckResult check_replay(const Job& job, const ReplayCase& replay_case) {
  Outcome outcome;
  return run_and_check(job, replay_case, outcome);
}

ExitCode replay(const Job& job, const ReplayCase& replay_case, const std::string& out) {
  Outcome outcome;
  const CheckResult checked = run_and_check(job, replay_case, outcome);
  job.ranks().on_root([&] {
    json::object printed = outcome_to_json(outcome, checked.digest);
    if (replay_case.step.dynamic_scale) printed["grad_scale"] = outcome.grad_scale;
    const std::string text = results::format_json(printed);
    results::print(text);
    if (!out.empty()) results::write_file(out, text);
  });
  if (job.ranks().max(checked.fault.empty() ? 0 : 1) == 0) return ExitCode::ok;
  job.ranks().print_from_root("wrong: " + checked.fault);
  return ExitCode::wrong;
}

}  // namespace fusedstep::suite
