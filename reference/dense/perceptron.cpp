#include <algorithm>
#include <cmath>
#include <utility>

#include <fusedstep/reference/dense/perceptron.hpp>

// The processor's own fused multiply-add, if it has one, saves a call to the C library for each.
#if defined(__x86_64__) && defined(__GLIBC__)
#define FUSEDSTEP_WITH_FMA __attribute__((target_clones("fma", "default")))
#else
#define FUSEDSTEP_WITH_FMA
#endif

namespace fusedstep::reference {
namespace {

/// Computes sums[i] += factor * values[i], with one rounding for each.
FUSEDSTEP_WITH_FMA void add_multiple(float* sums, std::size_t count, float factor,
                                     const float* values) {
  for (std::size_t i = 0; i < count; ++i) sums[i] = std::fma(factor, values[i], sums[i]);
}

}  // namespace

float exp_of(float x) {
  if (std::isnan(x)) return x;
  if (x < -60) return 0;
  const float n = std::trunc(x * 1.44269504F - 0.5F);
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;
  float series = 1;
  for (const float k : {7.0F, 6.0F, 5.0F, 4.0F, 3.0F, 2.0F, 1.0F})
    series = 1 + series * (r * (1 / k));
  return std::ldexp(series, static_cast<int>(n));
}

float log_of(float x) {
  if (std::isnan(x)) return x;
  float m = x;
  float n = 0;
  while (m >= 1.5F) {
    m /= 2;
    ++n;
  }
  const float s = (m - 1) / (m + 1);
  float series = 0;
  for (const float k : {9.0F, 7.0F, 5.0F, 3.0F, 1.0F}) series = series * (s * s) + 2 / k;
  return n * 0.693147181F + s * series;
}

Values matrix_product(const Values& left, const Values& right, const Values& bias,
                      std::size_t columns) {
  Values sums;
  for (std::size_t row = 0; row < bias.size(); ++row) {
    const std::size_t depth = left.size() / bias.size();
    sums.insert(sums.end(), columns, bias[row]);
    for (std::size_t k = 0; k < depth; ++k)
      add_multiple(sums.data() + row * columns, columns, left[row * depth + k],
                   right.data() + k * columns);
  }
  return sums;
}

Perceptron::Perceptron(const std::vector<Array>& weights) {
  for (const Array& tensor : weights) weights_.push_back(values_of<float>(tensor));
  for (std::size_t layer = 0; 2 * layer < weights.size(); ++layer) {
    types_.push_back(weights[2 * layer].type);
    const Values& matrix = weights_[2 * layer];
    const std::size_t outputs = weights_[2 * layer + 1].size();
    const std::size_t inputs = matrix.size() / outputs;
    Values& by_input = transposed_.emplace_back(matrix.size());
    for (std::size_t i = 0; i < matrix.size(); ++i)
      by_input[i % inputs * outputs + i / inputs] = matrix[i];
  }
}

Values Perceptron::rounded(std::size_t next, Values values) const {
  if (next > 0) values = values_of<float>(array_of(values, types_[next - 1]));
  if (next < types_.size()) values = values_of<float>(array_of(values, types_[next]));
  return values;
}

Values Perceptron::forward(std::size_t layer, const Values& input) const {
  Values sums = weights_[2 * layer + 1];
  for (std::size_t i = 0; i < input.size(); ++i)
    add_multiple(sums.data(), sums.size(), input[i], &transposed_[layer][i * sums.size()]);
  return sums;
}

Values Perceptron::backward(std::size_t layer, const Values& grad_outputs) const {
  Values sums(weights_[2 * layer].size() / grad_outputs.size());
  for (std::size_t o = 0; o < grad_outputs.size(); ++o)
    add_multiple(sums.data(), sums.size(), grad_outputs[o], &weights_[2 * layer][o * sums.size()]);
  return sums;
}

ForwardTrace Perceptron::pass(Values input, std::size_t label, float loss_scale) const {
  const std::size_t layers = types_.size();
  ForwardTrace trace{{}, std::vector<Values>(layers)};
  Values values = rounded(0, std::move(input));
  for (std::size_t layer = 0; layer < layers; ++layer) {
    if (layer > 0) std::ranges::replace_if(values, [](float x) { return x < 0; }, 0.0F);
    trace.inputs.push_back(values);
    values = rounded(layer + 1, forward(layer, values));
  }

  // The loss is -log(softmax[label]), and its gradient is softmax - one_hot(label).
  const auto best = static_cast<std::size_t>(std::ranges::max_element(values) - values.begin());
  Values grad;
  float sum = 0;
  for (const float x : values) sum += grad.emplace_back(exp_of(x - values[best]));
  trace.loss = log_of(sum) - (values[label] - values[best]);
  trace.correct = best == label;
  for (float& x : grad) x /= sum;
  grad[label] -= 1;
  for (float& x : grad) x *= loss_scale;

  trace.grad_activations.back() = rounded(layers, grad);
  for (std::size_t layer = layers - 1; layer > 0; --layer) {
    grad = rounded(layer, backward(layer, trace.grad_activations[layer]));
    for (std::size_t i = 0; i < grad.size(); ++i)
      grad[i] = trace.inputs[layer][i] > 0 ? grad[i] : 0;
    trace.grad_activations[layer - 1] = grad;
  }
  return trace;
}

Values summed_gradient(std::span<const ForwardTrace> samples, std::size_t tensor,
                       std::int64_t offset, std::int64_t count) {
  // A matrix's gradient is the outer product of the gradient at its outputs and its inputs. A bias
  // is the weight of an input that is always 1.
  Values sums(count);
  const Values one{1};
  for (const ForwardTrace& sample : samples) {
    const Values& inputs = tensor % 2 == 0 ? sample.inputs[tensor / 2] : one;
    const std::int64_t width = std::ssize(inputs);
    for (std::int64_t at = offset, run = 0; at < offset + count; at += run) {
      run = std::min(width - at % width, offset + count - at);
      add_multiple(&sums[at - offset], run, sample.grad_activations[tensor / 2][at / width],
                   &inputs[at % width]);
    }
  }
  return sums;
}

}  // namespace fusedstep::reference
