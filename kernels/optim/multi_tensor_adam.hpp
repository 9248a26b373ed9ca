#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <vector>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// A flag that makes `multi_tensor_adam` do nothing if it is not 0. Mixed-precision code sets one
/// when it finds an overflow.
class NoopFlag {
 public:
  /// Makes a flag from its value.
  /// @param value The flag as a plain number or a `bool`.
  template <std::integral Value>
  NoopFlag(Value value) : value_(value != 0) {}
  /// Makes a flag that is not set.
  NoopFlag(std::nullptr_t /*none*/) {}
  /// Makes a flag that is read from memory.
  /// @param flag The address of the flag in host or device memory. A null pointer is not set.
  NoopFlag(const int* flag) : flag_(flag) {}
  /// Makes a flag that is read from a view.
  /// @param view A Kokkos view whose first `int` is the flag. An empty view is not set.
  template <class View, class = typename View::memory_space>
  NoopFlag(const View& view) : flag_(view.size() > 0 ? view.data() : nullptr) {}

  /// Reads the flag. If it lies in memory, this first waits for the kernels that may be setting it.
  /// @param executor The executor that runs those kernels.
  /// @return Whether the flag is not 0.
  bool is_set(const Executor& executor) const;

 private:
  bool value_ = false;
  const int* flag_ = nullptr;
};

/// Several lists of tensors or Kokkos views. It converts from braces, or from a container of
/// containers.
struct TensorLists {
  /// One of the lists, which converts from braces or from a container.
  struct List {
    /// @param list The tensors, in braces.
    List(std::initializer_list<Tensor> list) : tensors(list) {}
    /// @param list A container of tensors or Kokkos views.
    template <TensorRange Range>
    List(const Range& list) : tensors(tensors_of(list)) {}

    std::vector<Tensor> tensors;
  };

  /// @param all The lists, in braces.
  TensorLists(std::initializer_list<List> all) {
    for (const List& list : all) lists.push_back(list.tensors);
  }
  /// @param all A container of containers of tensors or Kokkos views.
  template <std::ranges::range All>
    requires TensorRange<std::ranges::range_value_t<All>>
  TensorLists(const All& all) {
    for (const auto& list : all) lists.push_back(tensors_of(list));
  }

  std::vector<std::vector<Tensor>> lists;
};

/// Takes one step of Adam on the caller's own arrays, with the arguments of the function of this
/// name in DeepSpeed and Apex. It gives the same bits as `Optimizer`, but checks and plans anew in
/// each call, and waits for the device.
/// @param executor Where the kernels run and the tensors lie.
/// @param chunk_size The most values in one unit of work, rounded up to a multiple of 32. It
///   changes no result.
/// @param noop_flag If it is set, nothing is written.
/// @param tensor_lists The gradients, weights, first moments and second moments. `bf16` or `f16`
///   weights with `f32` moments need their `f32` masters as a fifth list.
/// @param lr The learning rate.
/// @param beta1,beta2 The decays of the first and the second moment.
/// @param eps The term that is added to the divisor.
/// @param step The number of this step, counted from 1.
/// @param adam_w_mode 1 shrinks the weights by the decay (AdamW), and 0 adds it to the gradient.
/// @param bias_correction 1 divides the moments by 1 - beta^step, and 0 does not.
/// @param weight_decay The weight decay.
/// @throws std::invalid_argument for a bad argument, before anything is written and even if the
///   flag is set.
void multi_tensor_adam(const Executor& executor, std::int64_t chunk_size, NoopFlag noop_flag,
                       const TensorLists& tensor_lists, double lr, double beta1, double beta2,
                       double eps, std::int64_t step, int adam_w_mode, int bias_correction,
                       double weight_decay);

/// Takes one step of Adam on the default instance of the execution space whose memory holds the
/// weights. The arguments are those of the overload above.
void multi_tensor_adam(std::int64_t chunk_size, NoopFlag noop_flag, const TensorLists& tensor_lists,
                       double lr, double beta1, double beta2, double eps, std::int64_t step,
                       int adam_w_mode, int bias_correction, double weight_decay);

}  // namespace fusedstep
