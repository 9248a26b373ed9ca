#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/reference/core/array.hpp>
#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

float exp_of(float x);
float log_of(float x);

/// One sample's way through a perceptron and back.
struct Passage {
  std::vector<Values> inputs;  ///< By layer.
  std::vector<Values> slopes;  ///< By layer: the loss's gradient at its outputs.
  float loss = 0;
  bool right = false;
};

class Perceptron {
 public:
  /// Each layer's matrix, with a row for each output, and then its bias.
  explicit Perceptron(const std::vector<Array>& weights);

  Passage pass(Values input, std::size_t label, float scale = 1) const;

 private:
  Values forward(std::size_t layer, const Values& input) const;
  Values backward(std::size_t layer, const Values& slopes) const;
  /// As the layers before and after `level` hold them.
  Values rounded(std::size_t level, Values values) const;

  std::vector<Values> weights_;
  std::vector<Values> transposed_;  ///< By layer: its matrix, with a row for each input.
  std::vector<DataType> types_;     ///< By layer.
};

/// `count` values, from `offset` on, of a tensor's gradient summed over the samples.
Values summed_gradient(std::span<const Passage> samples, std::size_t tensor, std::int64_t offset,
                       std::int64_t count);

}  // namespace fusedstep::reference
