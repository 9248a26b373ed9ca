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

/// sums[i] += factor * values[i], each rounded once.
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

Values Perceptron::rounded(std::size_t level, Values values) const {
  if (level > 0) values = values_of<float>(array_of(values, types_[level - 1]));
  if (level < types_.size()) values = values_of<float>(array_of(values, types_[level]));
  return values;
}

Values Perceptron::forward(std::size_t layer, const Values& input) const {
  Values sums = weights_[2 * layer + 1];
  for (std::size_t i = 0; i < input.size(); ++i)
    add_multiple(sums.data(), sums.size(), input[i], &transposed_[layer][i * sums.size()]);
  return sums;
}

Values Perceptron::backward(std::size_t layer, const Values& slopes) const {
  Values sums(weights_[2 * layer].size() / slopes.size());
  for (std::size_t o = 0; o < slopes.size(); ++o)
    add_multiple(sums.data(), sums.size(), slopes[o], &weights_[2 * layer][o * sums.size()]);
  return sums;
}

Passage Perceptron::pass(Values input, std::size_t label, float scale) const {
  const std::size_t layers = types_.size();
  Passage passage{{}, std::vector<Values>(layers)};
  Values values = rounded(0, std::move(input));
  for (std::size_t layer = 0; layer < layers; ++layer) {
    if (layer > 0) std::ranges::replace_if(values, [](float x) { return x < 0; }, 0.0F);
    passage.inputs.push_back(values);
    values = rounded(layer + 1, forward(layer, values));
  }

  const auto best = static_cast<std::size_t>(std::ranges::max_element(values) - values.begin());
  Values slopes;
  float sum = 0;
  for (const float x : values) sum += slopes.emplace_back(exp_of(x - values[best]));
  passage.loss = log_of(sum) - (values[label] - values[best]);
  passage.right = best == label;
  for (float& slope : slopes) slope /= sum;
  slopes[label] -= 1;
  for (float& slope : slopes) slope *= scale;

  passage.slopes.back() = rounded(layers, slopes);
  for (std::size_t layer = layers - 1; layer > 0; --layer) {
    slopes = rounded(layer, backward(layer, passage.slopes[layer]));
    for (std::size_t i = 0; i < slopes.size(); ++i)
      slopes[i] = passage.inputs[layer][i] > 0 ? slopes[i] : 0;
    passage.slopes[layer - 1] = slopes;
  }
  return passage;
}

Values summed_gradient(std::span<const Passage> samples, std::size_t tensor, std::int64_t offset,
                       std::int64_t count) {
  Values sums(count);
  const Values one{1};
  for (const Passage& sample : samples) {
    const Values& inputs = tensor % 2 == 0 ? sample.inputs[tensor / 2] : one;
    const std::int64_t width = std::ssize(inputs);
    for (std::int64_t at = offset, run = 0; at < offset + count; at += run) {
      run = std::min(width - at % width, offset + count - at);
      add_multiple(&sums[at - offset], run, sample.slopes[tensor / 2][at / width],
                   &inputs[at % width]);
    }
  }
  return sums;
}

}  // namespace fusedstep::reference
