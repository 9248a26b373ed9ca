#include <algorithm>
#include <utility>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/dense/perceptron.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail {
namespace {

/// An odd number of cache lines, so that the rows of a column do not compete for one set of them.
std::int64_t stride_for(std::int64_t length) { return (ceil_div(length, 16) | 1) * 16; }

/// Checks the weights too.
std::vector<std::int64_t> narrow_sizes(const Executor& executor,
                                       const std::vector<std::int64_t>& widths,
                                       std::span<const Tensor> weights) {
  if (widths.size() < 2 || std::ranges::min(widths) < 1 || weights.size() != 2 * widths.size() - 2)
    refuse("a perceptron needs two or more widths above 0, and two tensors for each layer");
  std::vector<std::int64_t> sizes;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const std::int64_t size = widths[i / 2 + 1] * (i % 2 == 0 ? widths[i / 2] : 1);
    const DataType type = weights[i - i % 2].type();
    if (type == DataType::f64) refuse("layer ", i / 2, " is f64; it must be f32, bf16 or f16");
    require_usable(executor, weights[i], {"weights", i, size, Order::row_major, false, type});
    sizes.push_back(type == DataType::f32 ? 0 : size);
  }
  return sizes;
}

std::vector<Tensor> only_filled(std::vector<Tensor> tensors) {
  std::ranges::replace_if(tensors, [](const Tensor& one) { return one.size() == 0; }, Tensor());
  return tensors;
}

}  // namespace

Perceptron::Perceptron(const Executor& executor, std::vector<std::int64_t> widths,
                       std::span<const Tensor> weights, std::int64_t capacity,
                       std::function<void()> between)
    : executor_(executor),
      capacity_(capacity),
      between_(std::move(between)),
      widened_(executor, "fusedstep::widened", narrow_sizes(executor, widths, weights)),
      weights_(only_filled(widened_.tensors())),
      widening_(executor, weights, weights_),
      ones_(executor, "fusedstep::ones", sizeof(float) * ProductArgs::overrun),
      picks_(executor, "fusedstep::picks", capacity * std::int64_t{sizeof(std::int32_t)}),
      scores_(executor, "fusedstep::scores", capacity * std::int64_t{sizeof(SampleScore)}),
      host_scores_(capacity) {
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights_[i].absent()) weights_[i] = weights[i];
  }
  const float one = 1;
  executor.upload(ones_.as<float>(), &one, sizeof(one));

  for (std::size_t i = 0; i < widths.size(); ++i) {
    const DataType before = i > 0 ? weights[2 * i - 2].type() : DataType::f32;
    const DataType after = 2 * i < weights.size() ? weights[2 * i].type() : DataType::f32;
    if (before != after && before != DataType::f32 && after != DataType::f32)
      refuse("layers ", i - 1, " and ", i, " have different narrow types");
    const std::int64_t by_feature = widths[i] * stride_for(capacity);
    const std::int64_t by_sample = capacity * stride_for(widths[i]);
    const Buffer room(executor, "fusedstep::activations",
                      byte_size(DataType::f32, 2 * by_feature + by_sample + ProductArgs::overrun));
    auto* const start = room.as<float>();
    levels_.push_back({widths[i], before != DataType::f32 ? before : after, room,
                       MatrixView{start, stride_for(capacity)},
                       MatrixView{start + 2 * by_feature, 1, stride_for(widths[i])},
                       MatrixView{start + by_feature, stride_for(capacity)}});
  }
}

double Perceptron::bytes_needed(std::span<const std::int64_t> widths, std::int64_t capacity) {
  double values = 0;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    values += static_cast<double>(stride_for(widths[i])) *
              static_cast<double>(3 * stride_for(capacity) + (i > 0 ? widths[i - 1] + 1 : 0));
  }
  return values * sizeof(float);
}

std::span<const SampleScore> Perceptron::forward(const SampleSet& set,
                                                 std::span<const std::int32_t> picks, float scale) {
  if (std::ssize(picks) > capacity_)
    refuse("a pass of ", picks.size(), " samples is beyond the capacity of ", capacity_);
  samples_ = std::ssize(picks);
  if (picks.empty()) return {};
  executor_.upload(picks_.as<void>(), picks.data(), picks.size_bytes());
  widening_.run();
  const Level& inputs = levels_.front();
  launch({executor_, "fusedstep::dense::pick", ceil_div(samples_, PickArgs::item_samples)},
         PickArgs{set, picks_.as<std::int32_t>(), samples_, inputs.width, inputs.rounding,
                  inputs.values, inputs.by_sample});
  for (std::size_t layer = 0; layer + 1 < levels_.size(); ++layer) {
    const Level& in = levels_[layer];
    const Level& out = levels_[layer + 1];
    const bool hidden = layer + 2 < levels_.size();
    multiply("fusedstep::dense::forward", {.rows = out.width,
                                           .columns = samples_,
                                           .depth = in.width,
                                           .left = {weights_[2 * layer].floats(), in.width},
                                           .right = in.values,
                                           .out = out.values,
                                           .bias = weights_[2 * layer + 1].floats(),
                                           .rounding = out.rounding,
                                           .rectify = hidden,
                                           .second_out = hidden ? out.by_sample : MatrixView{}});
  }
  const Level& outputs = levels_.back();
  launch({executor_, "fusedstep::dense::loss", ceil_div(samples_, lanes)},
         LossArgs{set.labels, picks_.as<std::int32_t>(), samples_, outputs.width, outputs.values,
                  outputs.slopes, scale, outputs.rounding, scores_.as<SampleScore>()});
  executor_.download(host_scores_.data(), scores_.as<void>(), picks.size() * sizeof(SampleScore));
  return std::span(host_scores_).first(picks.size());
}

void Perceptron::backward() {
  for (std::size_t layer = levels_.size() - 2; layer > 0; --layer) {
    const Level& in = levels_[layer];
    const Level& out = levels_[layer + 1];
    multiply("fusedstep::dense::backward", {.rows = in.width,
                                            .columns = samples_,
                                            .depth = out.width,
                                            .left = {weights_[2 * layer].floats(), 1, in.width},
                                            .right = out.slopes,
                                            .out = in.slopes,
                                            .rounding = in.rounding,
                                            .gate = in.values});
  }
}

void Perceptron::sum_gradients(std::int64_t first, std::int64_t count,
                               std::span<const Tensor> gradients) {
  if (first < 0 || count < 0 || first + count > samples_ || gradients.size() != weights_.size())
    refuse("these samples or gradients are not those of the last pass");
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].absent()) continue;
    require_fit(gradients[i], {"gradient", i, weights_[i].size(), Order::row_major, true});
    const Level& in = levels_[i / 2];
    const Level& out = levels_[i / 2 + 1];
    // A bias is the weight of an input that is always 1.
    const bool is_bias = i % 2 == 1;
    const std::int64_t columns = is_bias ? 1 : in.width;
    multiply("fusedstep::dense::gradient",
             {.rows = out.width,
              .columns = columns,
              .depth = count,
              .left = {out.slopes.at(0, first), out.slopes.row_stride},
              .right = is_bias ? MatrixView{ones_.as<float>()}
                               : MatrixView{in.by_sample.at(0, first), in.by_sample.column_stride},
              .out = {gradients[i].floats(), columns}});
  }
}

void Perceptron::multiply(const char* label, ProductArgs args) {
  // On a CPU, consecutive items share a part of `right` that stays in a core's own cache.
  constexpr std::int64_t shared_values = 56 << 10;
  constexpr std::int64_t worth_a_thread = 1 << 17;  // Multiply-adds.
  const std::int64_t depth = std::max<std::int64_t>(args.depth, 1);
  const std::int64_t runs = executor_.on_host() ? shared_values / depth / lanes : 1;
  args.item_columns = std::max<std::int64_t>(runs, 1) * lanes;
  const std::int64_t item_cost = ProductArgs::tile_rows *
                                 std::clamp<std::int64_t>(args.columns, lanes, args.item_columns) *
                                 depth;
  launch({executor_, label, args.row_tiles() * ceil_div(args.columns, args.item_columns), nullptr,
          ceil_div(worth_a_thread, item_cost)},
         args);
  if (between_) between_();
}

}  // namespace fusedstep::detail
