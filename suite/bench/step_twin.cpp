#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>
#include <fusedstep/suite/bench/step_twin.hpp>

namespace fusedstep::suite {

using reference::Array;
using reference::array_of;

namespace {

Array rounded(const Array& singles, DataType type) {
  return type == DataType::f32 ? singles : array_of(singles.words<float>(), type);
}

/// Returns the norm of array number `which`. Each slice lists the block norms of `arrays` arrays,
/// one array after another.
double joint_norm_of(std::span<const std::vector<double>> by_slice, std::size_t which,
                     std::size_t arrays) {
  std::vector<double> norms;
  for (const std::span<const double> all : by_slice) {
    const std::size_t blocks = all.size() / arrays;
    std::ranges::copy(all.subspan(which * blocks, blocks), std::back_inserter(norms));
  }
  return reference::joint_norm(norms);
}

}  // namespace

StepTwin::StepTwin(const Job& job, const WorkloadConfig& config, const StepInputs& inputs)
    : config_(config), inputs_(inputs), tensor_norms_(config.model->tensors.size()) {
  if (config.exchange) exchange_.emplace(config, inputs);
  if (!config.update) return;
  const std::vector<Slice> slices =
      detail::split_into_chunks(config.model->sizes(), slice_length(config));
  find_factors(job, slices);
  if (config.update->has_trust_ratio()) find_tensor_norms(job, slices);
}

std::int64_t StepTwin::slice_length(const WorkloadConfig& config) {
  const auto& update = config.update;
  if (!config.exchange) return reference::norm_block;
  const AllReduceOptions& options = config.exchange->options;
  const std::int64_t block = ExchangeTwin::longest_block(options);
  // A slice holds whole blocks of a norm. It is also at least one codec block long, since the
  // reference encodes every codec block that a slice touches.
  if (update && (update->step.guard || update->has_trust_ratio()))
    return detail::ceil_div(block, reference::norm_block) * reference::norm_block;
  // A slice holds whole codec blocks. It shrinks as workers grow, since it is held for each of
  // them.
  return block * std::max<std::int64_t>(1024 * std::clamp(256 / options.workers, 1, 16) / block, 1);
}

std::string StepTwin::fault_in(int step, const StepResult& result) const {
  if (!config_.update->step.guard || result.grad_norm() == grad_norms_[step]) return "";
  return fmt::format("the gradient norm of step {} is {}, but the reference has {}", step,
                     result.grad_norm(), grad_norms_[step]);
}

std::vector<Array> StepTwin::results(const Slice& slice, SquaredError& last) const {
  const std::vector<Array> given = gradients(slice, steps, &last);
  std::vector<Array> arrays;
  if (config_.update) {
    std::vector<double> unknown;
    reference::Parameter parameter = updated(slice, given, unknown);
    if (parameter.master) arrays.push_back(std::move(*parameter.master));
    arrays.push_back(std::move(parameter.weights));
    if (parameter.copy) arrays.push_back(std::move(*parameter.copy));
    std::ranges::move(parameter.state, std::back_inserter(arrays));
  }
  if (exchange_) arrays.push_back(given.back());
  return arrays;
}

std::vector<Array> StepTwin::gradients(const Slice& slice, int step_count,
                                       SquaredError* last) const {
  if (exchange_) return exchange_->results(slice, step_count, last);
  std::vector<Array> all(step_count);
  for (int step = 0; step < step_count; ++step)
    all[step] = array_of(inputs_.gradient(step, 0, slice));
  return all;
}

void StepTwin::find_factors(const Job& job, std::span<const Slice> slices) {
  const UpdateConfig& update = *config_.update;
  const auto measure = [&](const Slice& slice) {
    std::vector<double> norms;
    for (const Array& gradient : gradients(slice, steps))
      std::ranges::copy(block_norms(rounded(gradient, update.type)), std::back_inserter(norms));
    return norms;
  };
  const auto by_slice = map_slices(job, update.step.guard ? slices : slices.first(0), measure);

  reference::Optimizer optimizer(update.rule, update.step);
  for (int step = 0; step < steps; ++step) {
    factors_[step] = optimizer.begin_step(joint_norm_of(by_slice, step, steps));
    grad_norms_[step] = optimizer.grad_norm();
    if (!std::isfinite(grad_norms_[step])) {
      throw SharedFailure(ExitCode::bad_input,
                          fmt::format("the guard skips step {}, since its gradients overflow {}",
                                      step, to_string(update.type)));
    }
  }
}

/// The norms of a step depend on those of the steps before it, so each step takes its own pass over
/// the slices.
void StepTwin::find_tensor_norms(const Job& job, std::span<const Slice> slices) {
  for (int step_count = 1; step_count <= steps; ++step_count) {
    const auto by_slice = map_slices(job, slices, [&](const Slice& slice) {
      std::vector<double> unknown;
      updated(slice, gradients(slice, step_count), unknown);
      return unknown;
    });
    for (std::size_t first = 0, end = 0; first < slices.size(); first = end) {
      while (end < slices.size() && slices[end].tensor == slices[first].tensor) ++end;
      const std::size_t arrays =
          by_slice[first].size() / detail::ceil_div(slices[first].count, reference::norm_block);
      for (std::size_t which = 0; which < arrays; ++which) {
        tensor_norms_[slices[first].tensor].push_back(
            joint_norm_of(std::span(by_slice).subspan(first, end - first), which, arrays));
      }
    }
  }
}

reference::Parameter StepTwin::updated(const Slice& slice, const std::vector<Array>& gradients,
                                       std::vector<double>& unknown) const {
  const UpdateConfig& update = *config_.update;
  reference::Parameter parameter{array_of(inputs_.weights(slice), update.type), update.settings(),
                                 update.options.state, update.copy, slice.offset};
  const std::vector<double>& known = tensor_norms_[slice.tensor];
  std::size_t asked = 0;
  const auto whole_norm = [&](const std::vector<double>& norms) {
    if (asked < known.size()) return known[asked++];
    unknown.insert(unknown.end(), norms.begin(), norms.end());
    return 1.0;  // A placeholder: the caller discards what is computed from it.
  };
  for (std::size_t step = 0; step < gradients.size(); ++step) {
    take_step(parameter, rounded(gradients[step], update.type),
              {update.rule, factors_[step], update.step.seed, slice.tensor, whole_norm});
  }
  return parameter;
}

}  // namespace fusedstep::suite
