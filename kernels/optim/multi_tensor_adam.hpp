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

/// A flag that turns a call into nothing if it is not 0: a plain value, or an `int` in host or
/// device memory, by pointer or as a Kokkos view of one value. A null pointer is a clear flag.
class NoopFlag {
 public:
  template <std::integral Value>
  NoopFlag(Value value) : value_(value != 0) {}
  NoopFlag(std::nullptr_t /*none*/) {}
  NoopFlag(const int* flag) : flag_(flag) {}
  template <class View, class = typename View::memory_space>
  NoopFlag(const View& view) : flag_(view.size() > 0 ? view.data() : nullptr) {}

  /// Waits for the executor, whose earlier kernels may be setting it.
  bool is_set(const Executor& executor) const;

 private:
  bool value_ = false;
  const int* flag_ = nullptr;
};

/// Lists of tensors or of Kokkos views, in braces or in a container.
struct TensorLists {
  struct List {
    List(std::initializer_list<Tensor> list) : tensors(list) {}
    template <TensorRange Range>
    List(const Range& list) : tensors(tensors_of(list)) {}

    std::vector<Tensor> tensors;
  };

  TensorLists(std::initializer_list<List> all) {
    for (const List& list : all) lists.push_back(list.tensors);
  }
  template <std::ranges::range All>
    requires TensorRange<std::ranges::range_value_t<All>>
  TensorLists(const All& all) {
    for (const auto& list : all) lists.push_back(tensors_of(list));
  }

  std::vector<std::vector<Tensor>> lists;
};

/// One step of Adam on the caller's own arrays, with the arguments of DeepSpeed's and Apex's
/// function. It gives the bits of `Optimizer`, but checks and plans anew in each call, and waits.
///
/// - `chunk_size`: the most values in one piece of work, rounded up to 32. It changes no result.
/// - `tensor_lists`: g, p, m and v, and for `bf16` or `f16` weights with `f32` moments, the
/// masters.
/// - `step`: counts from 1.
/// - `adam_w_mode`: 1 shrinks the weights by the decay (AdamW), and 0 adds it to the gradient.
///
/// A mistake throws `std::invalid_argument` before anything is written, even if the flag is set.
void multi_tensor_adam(const Executor& executor, std::int64_t chunk_size, NoopFlag noop_flag,
                       const TensorLists& tensor_lists, double lr, double beta1, double beta2,
                       double eps, std::int64_t step, int adam_w_mode, int bias_correction,
                       double weight_decay);

/// The same on the default instance of the execution space that the weights are in.
void multi_tensor_adam(std::int64_t chunk_size, NoopFlag noop_flag, const TensorLists& tensor_lists,
                       double lr, double beta1, double beta2, double eps, std::int64_t step,
                       int adam_w_mode, int bias_correction, double weight_decay);

}  // namespace fusedstep
