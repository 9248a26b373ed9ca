#include <algorithm>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/dense/gemm.hpp>
#include <fusedstep/kernels/dense/perceptron.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail {
namespace {

/// Pads a length to an odd number of cache lines, so that the values of a column do not all fall in
/// one set of the cache.
std::int64_t stride_for(std::int64_t length) { return (ceil_div(length, 16) | 1) * 16; }

/// Checks the weights against the widths, and returns the size of each tensor's fp32 copy, which is
/// 0 for a tensor that is in fp32 already.
std::vector<std::int64_t> widened_sizes(const Executor& executor,
                                        const std::vector<std::int64_t>& widths,
                                        std::span<const Tensor> weights) {
  if (widths.size() < 2 || std::ranges::min(widths) < 1 || weights.size() != 2 * widths.size() - 2)
    refuse("a perceptron needs two or more widths above 0, and two tensors for each layer");
  std::vector<std::int64_t> sizes;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const std::int64_t size = widths[i / 2 + 1] * (i % 2 == 0 ? widths[i / 2] : 1);
    const DataType type = weights[i - i % 2].type();
    if (type == DataType::f64) refuse("layer ", i / 2, " is f64; it must be f32, bf16 or f16");
    require_usable(executor, weights[i],
                   {.name = "weights",
                    .index = i,
                    .size = size,
                    .order = Order::row_major,
                    .written = false,
                    .type = type});
    sizes.push_back(type == DataType::f32 ? 0 : size);
  }
  return sizes;
}

/// Replaces each empty tensor by an absent one, which a `Conversion` leaves out.
std::vector<Tensor> without_empty(std::vector<Tensor> tensors) {
  std::ranges::replace_if(tensors, [](const Tensor& one) { return one.size() == 0; }, Tensor());
  return tensors;
}

}  // namespace

Perceptron::Perceptron(const Executor& executor, std::vector<std::int64_t> widths,
                       std::span<const Tensor> weights, std::int64_t capacity)
    : executor_(executor),
      capacity_(capacity),
      widened_(executor, "fusedstep::widened", widened_sizes(executor, widths, weights)),
      weights_(without_empty(widened_.tensors())),
      widening_(executor, weights, weights_),
      one_(executor, "fusedstep::one", sizeof(float) * GemmArgs::padding),
      indices_(executor, "fusedstep::indices", capacity * std::int64_t{sizeof(std::int32_t)}),
      scores_(executor, "fusedstep::scores", capacity * std::int64_t{sizeof(SampleScore)}),
      host_scores_(capacity) {
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights_[i].absent()) weights_[i] = weights[i];
  }
  const float one = 1;
  executor.upload(one_.as<float>(), &one, sizeof(one));

  for (std::size_t i = 0; i < widths.size(); ++i) {
    const DataType before = i > 0 ? weights[2 * i - 2].type() : DataType::f32;
    const DataType after = 2 * i < weights.size() ? weights[2 * i].type() : DataType::f32;
    if (before != after && before != DataType::f32 && after != DataType::f32)
      refuse("layers ", i - 1, " and ", i, " have different narrow types");
    const std::int64_t by_feature = widths[i] * stride_for(capacity);
    const std::int64_t by_sample = capacity * stride_for(widths[i]);
    const Buffer memory(executor, "fusedstep::activations",
                        byte_size(DataType::f32, 2 * by_feature + by_sample + GemmArgs::padding));
    auto* const start = memory.as<float>();
    activations_.push_back(
        {.width = widths[i],
         .rounding = before != DataType::f32 ? before : after,
         .memory = memory,
         .by_feature = {.data = start, .row_stride = stride_for(capacity)},
         .by_sample = {.data = start + 2 * by_feature,
                       .row_stride = 1,
                       .column_stride = stride_for(widths[i])},
         .grad_activations = {.data = start + by_feature, .row_stride = stride_for(capacity)}});
  }
}

double Perceptron::bytes_needed(std::span<const std::int64_t> widths, std::int64_t capacity) {
  // Each width has three matrices of activations, and each layer may have a copy of its weights.
  double values = 0;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    values += static_cast<double>(stride_for(widths[i])) *
              static_cast<double>(3 * stride_for(capacity) + (i > 0 ? widths[i - 1] + 1 : 0));
  }
  return values * sizeof(float);
}

std::span<const SampleScore> Perceptron::forward(const SampleSet& set,
                                                 std::span<const std::int32_t> indices,
                                                 float loss_scale, const ComputeHooks& hooks) {
  if (std::ssize(indices) > capacity_)
    refuse("a pass of ", indices.size(), " samples is beyond the capacity of ", capacity_);
  samples_ = std::ssize(indices);
  if (indices.empty()) return {};
  executor_.upload(indices_.as<void>(), indices.data(), indices.size_bytes());
  widening_.run();
  const Activations& inputs = activations_.front();
  launch({executor_, "fusedstep::dense::gather", ceil_div(samples_, GatherArgs::item_samples)},
         GatherArgs{.set = set,
                    .indices = indices_.as<std::int32_t>(),
                    .samples = samples_,
                    .width = inputs.width,
                    .rounding = inputs.rounding,
                    .by_feature = inputs.by_feature,
                    .by_sample = inputs.by_sample});
  for (std::size_t layer = 0; layer < layers(); ++layer) {
    const Activations& in = activations_[layer];
    const Activations& out = activations_[layer + 1];
    const bool hidden = layer + 1 < layers();
    // out = relu(W * in + bias)
    launch_gemm(executor_, "fusedstep::dense::forward",
                {.rows = out.width,
                 .columns = samples_,
                 .depth = in.width,
                 .left = {.data = weights_[2 * layer].floats(), .row_stride = in.width},
                 .right = in.by_feature,
                 .out = out.by_feature,
                 .bias = weights_[2 * layer + 1].floats(),
                 .rounding = out.rounding,
                 .relu = hidden,
                 .out_copy = hidden ? out.by_sample : MatrixView{}},
                hooks);
  }
  const Activations& outputs = activations_.back();
  launch({executor_, "fusedstep::dense::loss", ceil_div(samples_, lanes)},
         LossArgs{.labels = set.labels,
                  .indices = indices_.as<std::int32_t>(),
                  .samples = samples_,
                  .classes = outputs.width,
                  .logits = outputs.by_feature,
                  .grad_logits = outputs.grad_activations,
                  .loss_scale = loss_scale,
                  .rounding = outputs.rounding,
                  .scores = scores_.as<SampleScore>()});
  executor_.download(host_scores_.data(), scores_.as<void>(), indices.size() * sizeof(SampleScore));
  return std::span(host_scores_).first(indices.size());
}

void Perceptron::backward(std::span<const WorkerShard> workers, const ComputeHooks& hooks) {
  for (const WorkerShard& worker : workers) {
    if (worker.first_sample < 0 || worker.samples < 0 ||
        worker.first_sample + worker.samples > samples_ ||
        worker.gradients.size() != weights_.size())
      refuse("these samples or gradients are not those of the last pass");
  }
  // A layer's own gradients come first, so that they can travel while all the rest is computed.
  for (std::size_t layer = layers(); layer-- > 0;) {
    for (const WorkerShard& worker : workers) {
      if (worker.samples > 0) write_weight_gradients(layer, worker, hooks);
    }
    if (hooks.gradients_ready) hooks.gradients_ready(2 * layer, 2);
    if (layer > 0) backpropagate(layer, hooks);
  }
}

void Perceptron::write_weight_gradients(std::size_t layer, const WorkerShard& worker,
                                        const ComputeHooks& hooks) const {
  const MatrixView& grad_out = activations_[layer + 1].grad_activations;
  // gradient = grad_out * inputs, where `inputs` has a row for each of the worker's samples.
  const auto write = [&](std::size_t tensor, const MatrixView& inputs, std::int64_t columns) {
    const Tensor& gradient = worker.gradients[tensor];
    if (gradient.absent()) return;
    require_fit(gradient, {.name = "gradient",
                           .index = tensor,
                           .size = weights_[tensor].size(),
                           .order = Order::row_major,
                           .written = true});
    launch_gemm(
        executor_, "fusedstep::dense::gradient",
        {.rows = activations_[layer + 1].width,
         .columns = columns,
         .depth = worker.samples,
         .left = {.data = grad_out.at(0, worker.first_sample), .row_stride = grad_out.row_stride},
         .right = inputs,
         .out = {.data = gradient.floats(), .row_stride = columns}},
        hooks);
  };
  const Activations& in = activations_[layer];
  write(2 * layer,
        {.data = in.by_sample.at(0, worker.first_sample), .row_stride = in.by_sample.column_stride},
        in.width);
  // A bias is the weight of an input that is always 1.
  write(2 * layer + 1, {.data = one_.as<float>(), .row_stride = 0}, 1);
}

void Perceptron::backpropagate(std::size_t layer, const ComputeHooks& hooks) const {
  const Activations& in = activations_[layer];
  const Activations& out = activations_[layer + 1];
  // grad_in = transpose(W) * grad_out, where in > 0
  launch_gemm(
      executor_, "fusedstep::dense::backward",
      {.rows = in.width,
       .columns = samples_,
       .depth = out.width,
       .left = {.data = weights_[2 * layer].floats(), .row_stride = 1, .column_stride = in.width},
       .right = out.grad_activations,
       .out = in.grad_activations,
       .rounding = in.rounding,
       .relu_mask = in.by_feature},
      hooks);
}

}  // namespace fusedstep::detail
