#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/conversion.hpp>
#include <fusedstep/kernels/dense/dense.hpp>

namespace fusedstep::detail {

/// Linear layers with ReLU between them, under softmax and cross-entropy. It takes many workers'
/// samples through at once, since only the weights' gradients add samples together.
class Perceptron {
 public:
  /// `weights` has each layer's matrix, with a row for each output, and then its bias. Both are of
  /// the layer's type: f32, bf16 or f16. A pass takes up to `capacity` samples. `between` is called
  /// after each product.
  Perceptron(const Executor& executor, std::vector<std::int64_t> widths,
             std::span<const Tensor> weights, std::int64_t capacity,
             std::function<void()> between = {});

  /// The bytes that such a one allocates, at most.
  static double bytes_needed(std::span<const std::int64_t> widths, std::int64_t capacity);

  /// Scores some of the set's samples, and waits for the device. `scale` multiplies the gradients.
  std::span<const SampleScore> forward(const SampleSet& set, std::span<const std::int32_t> picks,
                                       float scale = 1);
  void backward();
  /// After `backward`: the sums over `count` of the picks, in f32 tensors shaped like the weights.
  void sum_gradients(std::int64_t first, std::int64_t count, std::span<const Tensor> gradients);

 private:
  /// The values between two layers, or at an end. Each matrix has a row for each feature.
  struct Level {
    std::int64_t width;
    DataType rounding;  ///< That of a narrow layer on either side.
    Buffer room;
    MatrixView values, by_sample, slopes;
  };

  void multiply(const char* label, ProductArgs args);

  Executor executor_;
  std::int64_t capacity_, samples_ = 0;
  std::function<void()> between_;
  Arena widened_;
  std::vector<Tensor> weights_;  ///< In f32: the caller's, or those of `widened_`.
  Conversion widening_;
  std::vector<Level> levels_;
  Buffer ones_, picks_, scores_;
  std::vector<SampleScore> host_scores_;
};

}  // namespace fusedstep::detail
