#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/reference/core/array.hpp>
#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

/// These functions return exp(x) for x up to 0, and log(x) for x from 1 on, by series that give the
/// same bits on every system.
float exp_of(float x);
float log_of(float x);

/// Returns left * right + bias. Each result starts as its row's bias, and gets one fused
/// multiply-add for each step along the depth, in order. All matrices are row-major.
/// @param left Has a row for each bias.
/// @param right Has a row for each column of `left`.
/// @param bias One value for each row of the result.
/// @param columns The number of columns of `right` and of the result.
Values matrix_product(const Values& left, const Values& right, const Values& bias,
                      std::size_t columns);

/// What one sample's forward and backward pass leave behind, from which its gradients follow.
struct ForwardTrace {
  std::vector<Values> inputs;            ///< Each layer's inputs.
  std::vector<Values> grad_activations;  ///< The loss's gradient at each layer's outputs.
  float loss = 0;
  bool correct = false;  ///< Whether the first of the largest logits is the label's.
};

/// A multilayer perceptron with ReLU and a softmax cross-entropy loss, one sample at a time.
class Perceptron {
 public:
  /// `weights` has each layer's matrix, with a row for each output, followed by its bias.
  explicit Perceptron(const std::vector<Array>& weights);

  /// Takes a sample forward and backward. `loss_scale` multiplies its gradients.
  ForwardTrace pass(Values input, std::size_t label, float loss_scale = 1) const;

 private:
  /// Returns W * input + bias.
  Values forward(std::size_t layer, const Values& input) const;
  /// Returns transpose(W) * grad_outputs.
  Values backward(std::size_t layer, const Values& grad_outputs) const;
  /// Rounds the values that enter layer `next` to the types of that layer and of the one before it.
  Values rounded(std::size_t next, Values values) const;

  std::vector<Values> weights_;
  std::vector<Values> transposed_;  ///< Each layer's matrix, with a row for each input.
  std::vector<DataType> types_;     ///< Each layer's type.
};

/// Returns `count` values, from `offset` on, of a tensor's gradient summed over the samples.
Values summed_gradient(std::span<const ForwardTrace> samples, std::size_t tensor,
                       std::int64_t offset, std::int64_t count);

}  // namespace fusedstep::reference
