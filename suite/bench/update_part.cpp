#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/optim/rules.hpp>
#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/suite/bench/plain_cuda.hpp>
#include <fusedstep/suite/bench/update_part.hpp>

namespace fusedstep::suite {
namespace {

using Use = detail::Stream::Use;

/// A list of tensors, and what a pass does to them.
struct Streams {
  const std::vector<Tensor>& tensors;
  Use use;
};

const detail::Storage& storage_of(const UpdateRecipe& recipe) {
  return detail::storage_at(detail::find_storage(recipe.type, recipe.options.state));
}

/// The tensors of an arena as one, with the padding between them.
Tensor spanning(const std::vector<Tensor>& tensors) {
  const auto start = [](const Tensor& tensor) { return static_cast<std::byte*>(tensor.data()); };
  const DataType type = tensors.front().type();
  const std::int64_t unit = type == DataType::int8 ? detail::int8_block : 1;
  const std::int64_t bytes =
      start(tensors.back()) + tensors.back().bytes() - start(tensors.front());
  return {tensors.front().data(), type, bytes / byte_size(type, unit) * unit};
}

/// The arrays of a rule's pass, which reads or updates the weights and their state.
std::vector<Streams> streams_of_rule(const std::vector<Tensor>& gradients, const ParamGroup& group,
                                     Use use) {
  const bool mastered = !group.masters.empty();
  std::vector<Streams> lists{{gradients, Use::read},
                             {mastered ? group.masters : group.params, use}};
  for (const std::vector<Tensor>& state : group.state) lists.push_back({state, use});
  if (use == Use::read) return lists;
  const bool far = detail::outgrows_caches(detail::sizes_of(gradients));
  lists.push_back(
      {mastered ? group.params : group.copies, far ? Use::overwrite_far : Use::overwrite});
  return lists;
}

}  // namespace

bool UpdateRecipe::scaled_by_tensor() const {
  return detail::form_of(find_rule(rule), settings()).scaled_by_tensor;
}

UpdatePart::UpdatePart(const Executor& executor, const UpdateRecipe& recipe,
                       const std::vector<std::int64_t>& sizes, const Arena* means)
    : executor_(executor),
      recipe_(recipe),
      group_{
          .params = allocate("weights", sizes, recipe.type),
          .copies = recipe.copy ? allocate("copies", sizes, *recipe.copy) : std::vector<Tensor>()},
      gradients_(means != nullptr && recipe.type == DataType::f32
                     ? means->tensors()
                     : allocate("gradients", sizes, recipe.type)),
      optimizer_(executor, std::vector(1, group_), recipe.rule, recipe.options, recipe.step) {
  if (means == nullptr || recipe.type == DataType::f32) return;
  unrounded_ = means->tensors();
  rounding_.emplace(executor, unrounded_, gradients_);
}

double UpdatePart::arrays_needed(const UpdateRecipe& recipe, bool has_means) {
  const auto share = [](DataType type) {
    return static_cast<double>(byte_size(type, 1024)) /
           static_cast<double>(byte_size(DataType::f32, 1024));
  };
  const detail::Storage& storage = storage_of(recipe);
  const auto states =
      static_cast<double>(state_names(find_rule(recipe.rule), recipe.settings()).size());
  return share(recipe.type) * (has_means && recipe.type == DataType::f32 ? 1 : 2) +
         states * share(storage.state) + (storage.has_master() ? 1 : 0) +
         (recipe.copy ? share(*recipe.copy) : 0);
}

std::vector<Tensor> UpdatePart::allocate(const std::string& label,
                                         const std::vector<std::int64_t>& sizes, DataType type) {
  if (!recipe_.separate) return arenas_.emplace_back(executor_, label, sizes, type).tensors();
  std::vector<Tensor> tensors;
  for (const std::int64_t size : sizes) {
    allocations_.push_back(detail::allocate(executor_, label, byte_size(type, size + 1)));
    tensors.emplace_back(allocations_.back().get() + byte_size(type, 1), type, size);
  }
  return tensors;
}

void UpdatePart::set_weights(const std::function<reference::Values(const Slice&)>& make) {
  fill_tensors(executor_, group_.params, make);
  optimizer_.refresh_masters();
}

ParamGroup UpdatePart::whole_group() const {
  ParamGroup group = group_;
  if (storage_of(recipe_).has_master()) group.masters = optimizer_.masters();
  for (std::size_t i = 0; i < state_names(find_rule(recipe_.rule), recipe_.settings()).size(); ++i)
    group.state.push_back(optimizer_.state(i));
  return group;
}

std::vector<CheckedArray> UpdatePart::results() const {
  const ParamGroup group = whole_group();
  std::vector<CheckedArray> arrays{
      {"master", group.masters}, {"weights", group.params}, {"copy", group.copies}};
  std::erase_if(arrays, [](const CheckedArray& array) { return array.tensors.empty(); });
  const auto names = state_names(find_rule(recipe_.rule), recipe_.settings());
  for (std::size_t i = 0; i < names.size(); ++i)
    arrays.push_back({std::string(names[i]), group.state[i]});
  return arrays;
}

std::int64_t UpdatePart::state_bytes() const {
  std::int64_t bytes = 0;
  for (const StateArray& array : optimizer_.list_state()) bytes += array.values.bytes();
  return bytes;
}

StepResult UpdatePart::run(const detail::OverflowFlag& overflow) {
  if (rounding_) rounding_->run();
  return optimizer_.step_unless({overflow}, gradients_);
}

TimedOp UpdatePart::portable() const {
  const auto plain = std::make_shared<Optimizer>(Executor::host({.simd = "portable"}),
                                                 std::vector(1, whole_group()), recipe_.rule,
                                                 recipe_.options, recipe_.step);
  return {"plain Kokkos", [this, plain] { plain->step(gradients_); }};
}

std::optional<TimedOp> UpdatePart::plain_cuda() const {
  const RuleSettings settings = recipe_.settings();
  const bool is_plain = recipe_.rule == "adamw" && !settings.amsgrad && !recipe_.step.guard &&
                        recipe_.type == DataType::f32 &&
                        storage_of(recipe_).state == DataType::f32 && !recipe_.copy &&
                        !recipe_.separate;
  if (!is_plain || !detail::is_cuda(executor_)) return std::nullopt;
  const FlatAdamW arrays{spanning(gradients_), spanning(group_.params),
                         spanning(optimizer_.state(0)), spanning(optimizer_.state(1))};
  return TimedOp{"plain CUDA", [this, arrays, settings, step = std::int64_t{0}]() mutable {
                   plain_cuda_adamw(executor_, arrays, settings, ++step);
                 }};
}

std::vector<detail::Traffic> UpdatePart::traffic() const {
  std::vector<detail::Traffic> passes;
  const auto add_pass = [&](const std::vector<Streams>& lists) {
    for (std::size_t i = 0; i < (recipe_.separate ? gradients_.size() : 1); ++i) {
      detail::Traffic& pass = passes.emplace_back();
      for (const auto& [tensors, use] : lists) {
        if (!tensors.empty())
          pass.push_back({recipe_.separate ? tensors[i] : spanning(tensors), use});
      }
    }
  };
  const ParamGroup group = whole_group();
  if (rounding_) add_pass({{unrounded_, Use::read}, {gradients_, Use::overwrite}});
  if (recipe_.step.guard) add_pass({{gradients_, Use::read}});
  if (recipe_.scaled_by_tensor()) add_pass(streams_of_rule(gradients_, group, Use::read));
  add_pass(streams_of_rule(gradients_, group, Use::update));
  return passes;
}

}  // namespace fusedstep::suite
