#include <algorithm>
#include <stdexcept>

#include <fusedstep/comm/kernel_agreement.hpp>
#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/optim/rules.hpp>
#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/suite/bench/model_weights.hpp>

namespace fusedstep::suite {
namespace {

using Use = detail::Stream::Use;

/// A list of tensors, and what a pass does to them.
struct Streams {
  std::span<const Tensor> tensors;
  Use use;
};

/// Returns the arrays of a rule's pass, which either reads or updates the weights and their state.
std::vector<Streams> streams_of_rule(std::span<const Tensor> gradients, const ParamGroup& group,
                                     Use use) {
  const bool has_masters = !group.masters.empty();
  std::vector<Streams> lists{{gradients, Use::read},
                             {has_masters ? group.masters : group.params, use}};
  for (const std::vector<Tensor>& state : group.state) lists.push_back({state, use});
  if (use == Use::read) return lists;
  lists.push_back({has_masters ? group.params : group.copies, Use::overwrite_non_temporal});
  return lists;
}

}  // namespace

ModelWeights::ModelWeights(const Job& job, const WorkloadConfig& config, const StepInputs& inputs)
    : job_(job), config_(config.update.value()), sizes_(config.model->sizes()) {
  group_.params = allocate("weights", config_.type);
  if (config_.copy) group_.copies = allocate("copies", *config_.copy);
  job.ranks().run_or_fail_all([&] {
    fill_tensors(job.executor(), group_.params,
                 [&](const Slice& slice) { return inputs.weights(slice); });
  });
}

std::vector<Tensor> ModelWeights::allocate(const std::string& label, DataType type) {
  const Executor& executor = job_.executor();
  std::vector<Tensor> tensors;
  job_.ranks().run_or_fail_all([&] {
    if (!config_.separate) {
      tensors = arenas_.emplace_back(executor, label, sizes_, type).tensors();
      return;
    }
    tensors.reserve(sizes_.size());
    for (const std::int64_t size : sizes_) {
      allocations_.push_back(detail::allocate(executor, label, byte_size(type, size + 1)));
      tensors.emplace_back(allocations_.back().get() + byte_size(type, 1), type, size);
    }
  });
  return tensors;
}

Optimizer ModelWeights::make_optimizer() const {
  std::vector<Optimizer> made;
  job_.ranks().run_or_fail_all([&] {
    made.emplace_back(job_.executor(), std::vector(1, group_), config_.rule, config_.options,
                      config_.step);
  });
  detail::agree_on_paths(*job_.ranks().transport(), made.front().tuned_kernels());
  return std::move(made.front());
}

ParamGroup ModelWeights::group_with_state(const Optimizer& optimizer) const {
  ParamGroup group = group_;
  if (config_.has_masters()) group.masters = optimizer.masters();
  for (std::size_t i = 0; i < config_.state_arrays(); ++i)
    group.state.push_back(optimizer.state(i));
  return group;
}

std::vector<CheckedArray> ModelWeights::checked_arrays(const Optimizer& optimizer) const {
  const ParamGroup group = group_with_state(optimizer);
  std::vector<CheckedArray> arrays{
      {"master", group.masters}, {"weights", group.params}, {"copy", group.copies}};
  std::erase_if(arrays, [](const CheckedArray& array) { return array.tensors.empty(); });
  const auto names = state_names(find_rule(config_.rule), config_.settings());
  for (std::size_t i = 0; i < names.size(); ++i)
    arrays.push_back({std::string(names[i]), group.state[i]});
  return arrays;
}

std::vector<detail::Traffic> ModelWeights::traffic(const Optimizer& optimizer,
                                                   std::span<const Tensor> gradients,
                                                   std::span<const Tensor> means) const {
  std::vector<detail::Traffic> passes;
  const auto add_pass = [&](const std::vector<Streams>& lists) {
    for (std::size_t i = 0; i < (config_.separate ? gradients.size() : 1); ++i) {
      detail::Traffic& pass = passes.emplace_back();
      for (const auto& [tensors, use] : lists) {
        if (!tensors.empty())
          pass.push_back({config_.separate ? tensors[i] : spanning(tensors), use});
      }
    }
  };
  const ParamGroup group = group_with_state(optimizer);
  if (!means.empty() && means.front().type() != config_.type)
    add_pass({{means, Use::read}, {gradients, Use::overwrite}});
  if (config_.step.guard) add_pass({{gradients, Use::read}});
  if (config_.has_trust_ratio()) add_pass(streams_of_rule(gradients, group, Use::read));
  add_pass(streams_of_rule(gradients, group, Use::update));
  return passes;
}

Tensor spanning(std::span<const Tensor> tensors) {
  const auto start = [](const Tensor& tensor) { return static_cast<std::byte*>(tensor.data()); };
  const auto are_apart = [&](const Tensor& one, const Tensor& next) {
    return start(next) != start(one) + detail::ceil_div(one.bytes(), 64) * 64;
  };
  if (std::ranges::adjacent_find(tensors, are_apart) != tensors.end())
    throw std::logic_error("these tensors are not those of one arena");
  const DataType type = tensors.front().type();
  const std::int64_t unit = type == DataType::int8 ? detail::int8_block : 1;
  const std::int64_t bytes =
      start(tensors.back()) + tensors.back().bytes() - start(tensors.front());
  return {tensors.front().data(), type, bytes / byte_size(type, unit) * unit};
}

Tensor flat_view(std::span<const Tensor> tensors) {
  const Tensor all = spanning(tensors);
  return {all.data(), all.type(), Arena::padded(all.size(), all.type())};
}

}  // namespace fusedstep::suite
