#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/replay/replay.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using reference::Values;

struct Outcome {
  std::vector<Values> params;
  std::vector<std::int64_t> skipped;
};

Outcome run_reference(const ReplayCase& replay) {
  std::vector<reference::Parameter> parameters;
  parameters.reserve(replay.params.size());
  for (std::size_t i = 0; i < replay.params.size(); ++i) {
    parameters.push_back({replay.params[i], resolve_settings(find_rule(replay.rule), replay.options,
                                                             replay.overrides[i])});
  }
  Outcome outcome;
  reference::AllReduce exchange(replay.codec, true, true);
  for (std::int64_t step = 0; step < std::ssize(replay.steps); ++step) {
    const auto mean = exchange.run(replay.steps[step]);
    if (!mean || !optimizer_step(replay.rule, parameters, *mean, true))
      outcome.skipped.push_back(step);
  }
  for (reference::Parameter& parameter : parameters)
    outcome.params.push_back(std::move(parameter.weights));
  return outcome;
}

void upload(const Executor& executor, const Tensor& to, const Values& from) {
  executor.upload(to.data(), from.data(), from.size() * sizeof(float));
}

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
      upload(executor, gradients[w][i], *gradient);
    }
    contributions.push_back({gradients[w], worker.samples});
  }
  if (all_reduce.run(contributions, means).skipped()) return std::nullopt;
  return means;
}

/// Takes all steps on `weights`, and returns those that were skipped.
std::vector<std::int64_t> run_kernels(const Job& job, const ReplayCase& replay,
                                      const Arena& weights) {
  const Executor& executor = job.executor();
  const std::vector<std::int64_t> sizes = detail::sizes_of(weights.tensors());
  std::vector<ParamGroup> groups;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    upload(executor, weights.tensors()[i], replay.params[i]);
    groups.push_back({.params = {weights.tensors()[i]}, .options = replay.overrides[i]});
  }
  Optimizer optimizer(executor, groups, replay.rule, replay.options, {.guard = true});
  AllReduce all_reduce(
      executor, job.ranks().transport(), sizes,
      {.codec = replay.codec,
       .reduction = Reduction::mean,
       .workers = replay.steps.empty() ? 1 : static_cast<int>(replay.steps[0].size()),
       .guard = true,
       .bucket_bytes = job.options().bucket_bytes});
  const Arena room(executor, "means", sizes);

  std::vector<std::int64_t> skipped;
  for (std::int64_t step = 0; step < std::ssize(replay.steps); ++step) {
    const auto means = exchange_step(executor, all_reduce, replay.steps[step], room);
    if (!means || optimizer.step(*means).skipped()) skipped.push_back(step);
  }
  return skipped;
}

/// How the outcome departs from what the case expects. Empty if it does not.
std::string departure(const Outcome& outcome, const Expectation& expect) {
  if (expect.skipped && std::set(expect.skipped->begin(), expect.skipped->end()) !=
                            std::set(outcome.skipped.begin(), outcome.skipped.end())) {
    return fmt::format("skipped is {}, but the case expects {}", outcome.skipped, *expect.skipped);
  }
  for (std::size_t tensor = 0; expect.params && tensor < outcome.params.size(); ++tensor) {
    for (std::size_t i = 0; i < outcome.params[tensor].size(); ++i) {
      const auto found = static_cast<double>(outcome.params[tensor][i]);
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

json::value outcome_to_json(const Outcome& outcome, const std::string& digest) {
  json::array params;
  for (const Values& tensor : outcome.params) {
    json::array values;
    for (const float x : tensor) {
      if (std::isfinite(x)) {
        values.emplace_back(static_cast<double>(x));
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
  const Outcome twin = run_reference(replay_case);
  std::vector<std::int64_t> sizes(replay_case.params.size());
  std::ranges::transform(replay_case.params, sizes.begin(), std::ranges::ssize);
  const Arena weights(job.executor(), "weights", sizes);
  Outcome outcome{replay_case.params, run_kernels(job, replay_case, weights)};

  Verdict verdict =
      check_arrays(job, {{"weights", weights.tensors()}}, 1 << 16, [&](const Slice& slice) {
        const auto first = twin.params[slice.tensor].begin() + slice.offset;
        return std::vector<Values>{Values(first, first + slice.count)};
      });
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    job.executor().download(outcome.params[i].data(), weights.tensors()[i].data(),
                            sizes[i] * sizeof(float));
  }
  if (verdict.fault.empty() && outcome.skipped != twin.skipped) {
    verdict.fault =
        fmt::format("skipped is {}, but the reference has {}", outcome.skipped, twin.skipped);
  }
  if (verdict.fault.empty()) verdict.fault = departure(outcome, replay_case.expect);

  job.ranks().on_root([&] {
    const std::string text = results::format_json(outcome_to_json(outcome, verdict.digest));
    results::print(text);
    if (!out.empty()) results::write_file(out, text);
  });
  if (job.ranks().max(verdict.fault.empty() ? 0 : 1) == 0) return ExitCode::ok;
  job.ranks().tell("wrong: " + verdict.fault);
  return ExitCode::wrong;
}

}  // namespace fusedstep::suite
