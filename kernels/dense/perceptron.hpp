#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/conversion.hpp>
#include <fusedstep/kernels/dense/backward.hpp>
#include <fusedstep/kernels/dense/dense.hpp>

namespace fusedstep::detail {

/// A multilayer perceptron: linear layers with ReLU between them, and a softmax cross-entropy loss.
/// The samples of many workers go through it as one batch, since only the gradients of the weights
/// add samples together.
class Perceptron {
 public:
  /// @param executor Runs the kernels.
  /// @param widths The numbers of inputs, of each hidden layer's units, and of outputs.
  /// @param weights Each layer's matrix, with a row for each output, followed by its bias. Both
  ///   have the layer's type, which is f32, bf16 or f16. Their memory must outlive the perceptron.
  /// @param capacity The most samples that one pass takes.
  Perceptron(const Executor& executor, std::vector<std::int64_t> widths,
             std::span<const Tensor> weights, std::int64_t capacity);

  /// Returns an upper bound on the bytes that a perceptron with these arguments allocates.
  static double bytes_needed(std::span<const std::int64_t> widths, std::int64_t capacity);

  /// Runs the forward pass, and waits for the device.
  /// @param set The data set.
  /// @param indices The positions in `set` of the samples of the pass.
  /// @param loss_scale Multiplies the gradients of the `backward` that follows.
  /// @param hooks Only their `progress` is called.
  /// @return Each sample's score. The span is valid until the next call.
  std::span<const SampleScore> forward(const SampleSet& set, std::span<const std::int32_t> indices,
                                       float loss_scale = 1, const ComputeHooks& hooks = {});

  /// Runs the backward pass of the last `forward`.
  /// @param workers Each worker's range of the samples, and the tensors for its gradients.
  /// @param hooks Their `gradients_ready` is called for each layer's matrix and bias before the
  ///   pass goes on to the layer below.
  void backward(std::span<const WorkerShard> workers, const ComputeHooks& hooks = {});

 private:
  /// The inputs of one layer, or the outputs of the last. Each matrix has a row for each feature
  /// and a column for each sample. The values are kept in two layouts, so that each GEMM finds its
  /// right operand with contiguous rows, and no weights are ever transposed.
  struct Activations {
    std::int64_t width;
    DataType rounding;  ///< The type of a narrow layer on either side, or else f32.
    Buffer memory;
    MatrixView by_feature;  ///< The values with contiguous rows, for the forward pass.
    MatrixView by_sample;   ///< The values with contiguous columns, for the weights' gradient.
    MatrixView grad_activations;  ///< The loss's gradient, laid out as `by_feature`.
  };

  std::size_t layers() const { return activations_.size() - 1; }
  /// Writes one worker's gradients of a layer's matrix and bias.
  void write_weight_gradients(std::size_t layer, const WorkerShard& worker,
                              const ComputeHooks& hooks) const;
  /// Computes the gradient of a layer's inputs from that of its outputs.
  void backpropagate(std::size_t layer, const ComputeHooks& hooks) const;

  Executor executor_;
  std::int64_t capacity_;
  std::int64_t samples_ = 0;     ///< The number of samples in the last pass.
  Arena widened_;                ///< Holds fp32 copies of the weights of narrow layers.
  std::vector<Tensor> weights_;  ///< The weights in fp32: the caller's, or those of `widened_`.
  Conversion widening_;
  std::vector<Activations> activations_;
  Buffer one_;  ///< The number 1, followed by the padding that a GEMM may read.
  Buffer indices_, scores_;
  std::vector<SampleScore> host_scores_;
};

}  // namespace fusedstep::detail
