#include <algorithm>
#include <array>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/launcher.hpp>
#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/optim/multi_tensor_adam.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep {
namespace {

using detail::refuse;
using Lists = std::vector<std::vector<Tensor>>;

constexpr std::array list_names{"g", "p", "m", "v", "master"};

void require_switch(const char* name, int value) {
  if (value != 0 && value != 1) refuse(name, " is ", value, "; it must be 0 or 1");
}

void require_valid_lists(const Lists& lists) {
  if (lists.size() != 4 && lists.size() != 5) {
    refuse("tensor_lists has ", lists.size(),
           " lists; it must have g, p, m, v and perhaps masters");
  }
  for (std::size_t list = 1; list < lists.size(); ++list) {
    if (lists[list].size() == lists[0].size()) continue;
    refuse("list ", list_names[list], " has ", lists[list].size(), " tensors, but list g has ",
           lists[0].size());
  }
  for (std::size_t i = 0; i < lists[0].size(); ++i) {
    const Tensor& param = lists[1][i];
    if (param.size() <= 0) continue;
    if (lists[0][i].data() == param.data() && param.data() != nullptr) {
      refuse("gradient ", i, " shares memory with parameter ", i);
    }
    // A master that lasted for one call would lose every small update.
    const bool has_master = lists.size() == 5 && !lists[4][i].absent();
    if (byte_size(param.type(), 1) == 2 && lists[2][i].type() == DataType::f32 && !has_master) {
      refuse("parameter ", i, " is ", to_string(param.type()),
             " with f32 state, which needs an f32 master in a fifth list");
    }
  }
}

}  // namespace

bool NoopFlag::is_set(const Executor& executor) const {
  if (flag_ == nullptr) return value_;
  executor.fence();
  if (!detail::DeviceMemory::holds(flag_)) return *flag_ != 0;
  int value = 0;
  (executor.on_host() ? Executor::preferred() : executor).download(&value, flag_, sizeof(value));
  return value != 0;
}

void multi_tensor_adam(const Executor& executor, std::int64_t chunk_size, NoopFlag noop_flag,
                       const TensorLists& tensor_lists, double lr, double beta1, double beta2,
                       double eps, std::int64_t step, int adam_w_mode, int bias_correction,
                       double weight_decay) {
  detail::require_not_capturing(executor, "multi_tensor_adam, which waits for the GPU,");
  const Lists& lists = tensor_lists.lists;
  if (chunk_size < 1) refuse("chunk_size is ", chunk_size, "; it must be at least 1");
  if (step < 1) refuse("step is ", step, "; it counts from 1");
  require_switch("adam_w_mode", adam_w_mode);
  require_switch("bias_correction", bias_correction);
  require_valid_lists(lists);

  std::vector<ParamGroup> group(1, {.params = lists[1]});
  group[0].state = {lists[2], lists[3]};
  if (lists.size() == 5) group[0].masters = lists[4];
  const std::int64_t most = std::min(chunk_size, executor.chunk_size());
  Optimizer optimizer(executor.with_chunk_size(detail::ceil_div(most, 32) * 32), group,
                      adam_w_mode == 1 ? "adamw" : "adam",
                      {.lr = lr,
                       .beta1 = beta1,
                       .beta2 = beta2,
                       .eps = eps,
                       .weight_decay = weight_decay,
                       .bias_correction = bias_correction == 1});
  optimizer.set_step_counts(std::vector(lists[1].size(), step - 1));
  optimizer.check_gradients(lists[0]);
  if (noop_flag.is_set(executor)) return;
  optimizer.step(lists[0]);
  executor.fence();
}

void multi_tensor_adam(std::int64_t chunk_size, NoopFlag noop_flag, const TensorLists& tensor_lists,
                       double lr, double beta1, double beta2, double eps, std::int64_t step,
                       int adam_w_mode, int bias_correction, double weight_decay) {
  const Lists& lists = tensor_lists.lists;
  const Executor device = Executor::preferred();
  const auto is_beyond = [&](const Tensor& tensor) {
    return tensor.size() > 0 && !device.can_reach(tensor.data());
  };
  const bool on_host = lists.size() > 1 && std::ranges::any_of(lists[1], is_beyond);
  multi_tensor_adam(on_host ? Executor::host() : device, chunk_size, noop_flag, tensor_lists, lr,
                    beta1, beta2, eps, step, adam_w_mode, bias_correction, weight_decay);
}

}  // namespace fusedstep
