#include <algorithm>
#include <bit>
#include <tuple>

#include <fusedstep/reference/codec/blocks.hpp>
#include <fusedstep/reference/comm/exchange.hpp>
#include <fusedstep/reference/core/array.hpp>

namespace fusedstep::reference {
namespace {

template <class Real>
std::vector<Real> divided(std::vector<Real> values, Real divisor) {
  if (divisor == 1) return values;
  for (Real& x : values) x = x / divisor;
  return values;
}

/// Adds the leaves from `begin` to `end` as a binary tree. The left subtree takes the largest power
/// of two that leaves some for the right.
template <class Leaf>
auto tree_sum(std::size_t begin, std::size_t end, const Leaf& leaf) -> decltype(leaf(begin)) {
  if (end - begin == 1) return leaf(begin);
  const std::size_t middle = begin + std::bit_floor(end - begin - 1);
  auto left = tree_sum(begin, middle, leaf);
  const auto right = tree_sum(middle, end, leaf);
  for (std::size_t i = 0; i < left.size(); ++i) left[i] = left[i] + right[i];
  return left;
}

bool has_f16_range(const std::string& codec) {
  return codec != "exact" && twins<CodecTwin>().at(codec).has_f16_range;
}

}  // namespace

template <class Real>
Exchange<Real>::Exchange(ExchangeSettings settings, std::optional<TensorSlice> slice)
    : settings_(std::move(settings)), slice_(slice) {}

template <class Real>
auto Exchange<Real>::reduce(Workers workers, bool encodes_again) -> std::optional<Tensors> {
  std::int64_t samples = 0;
  std::map<std::size_t, std::size_t> sizes;  // The size of each tensor that has a gradient.
  Tensors results(workers.front().gradients.size());
  for (WorkerOf<Real>& worker : workers) {
    for (std::size_t tensor = 0; tensor < results.size(); ++tensor) {
      std::optional<Tensor>& gradient = worker.gradients[tensor];
      if (gradient) sizes[tensor] = gradient->size();
      if (worker.samples == 0) gradient.reset();
    }
    if (settings_.guard && !all_within(worker.gradients, largest_gradient())) return std::nullopt;
    samples += worker.samples;
  }
  if (samples == 0 && (settings_.mean || settings_.guard)) return std::nullopt;

  const bool checks_results = settings_.guard && results_can_overflow();
  if (checks_results || allows_undo_) earlier_residuals_ = residuals_;
  for (const auto& [tensor, size] : sizes) {
    Tensor total = sum(workers, tensor, size, settings_.mean ? samples : 1);
    results[tensor] =
        rounded(tensor, encodes_again ? send(owner, tensor, std::move(total)) : std::move(total));
  }
  ++calls_;
  if (checks_results && !all_within(results, std::numeric_limits<Real>::max())) {
    undo();
    return std::nullopt;
  }
  return results;
}

template <class Real>
bool Exchange<Real>::results_can_overflow() const {
  return has_f16_range(settings_.codec) ||
         std::ranges::count(settings_.result_types, DataType::f16) > 0;
}

template <class Real>
Real Exchange<Real>::largest_gradient() const {
  const bool sent_as_f16 = has_f16_range(settings_.codec) && settings_.groups.empty() &&
                           settings_.encoding.exact_below == 0;
  return static_cast<Real>(sent_as_f16 ? std::nextafter(65520.0F, 0.0F) : 0x1p100F);
}

template <class Real>
void Exchange<Real>::undo() {
  residuals_ = std::exchange(earlier_residuals_, std::nullopt).value();
  --calls_;
}

template <class Real>
auto Exchange<Real>::sum(Workers& workers, std::size_t tensor, std::size_t size,
                         std::int64_t divisor) -> Tensor {
  // Without groups, each worker is a group of one. In f16, a group's sum travels divided by
  // `headroom`, so that it overflows no sooner than one worker's gradient.
  std::vector<std::size_t> starts{0};
  Real headroom = 1;
  for (const int members :
       settings_.groups.empty() ? std::vector<int>(workers.size(), 1) : settings_.groups) {
    starts.push_back(starts.back() + members);
    while (has_f16_range(settings_.codec) && headroom < static_cast<Real>(members)) headroom *= 2;
  }
  const auto gradient_of = [&](std::size_t worker) {
    std::optional<Tensor>& gradient = workers[worker].gradients[tensor];
    return gradient ? std::move(*gradient) : Tensor(size);
  };
  const auto message_of = [&](std::size_t group) {
    return send(group, tensor,
                divided(tree_sum(starts[group], starts[group + 1], gradient_of), headroom));
  };
  return divided(tree_sum(0, starts.size() - 1, message_of), static_cast<Real>(divisor) / headroom);
}

template <class Real>
auto Exchange<Real>::copy(std::size_t sender, Tensors tensors) -> Tensors {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (std::optional<Tensor>& tensor = tensors[i])
      tensor = rounded(i, send(sender, i, std::move(*tensor)));
  }
  ++calls_;
  return tensors;
}

template <class Real>
auto Exchange<Real>::rounded(std::size_t tensor, Tensor result) const -> Tensor {
  if (settings_.result_types.empty()) return result;
  return values_of<Real>(array_of(result, settings_.result_types[tensor]));
}

template <class Real>
void Exchange<Real>::rescale_residuals(double factor) {
  for (auto& [place, residual] : residuals_) {
    for (Real& x : residual) x = normal_or_zero(x * static_cast<Real>(factor));
  }
}

template <class Real>
auto Exchange<Real>::send(std::size_t sender, std::size_t tensor, Tensor values) -> Tensor {
  const TensorSlice place = slice_.value_or(TensorSlice{tensor, 0, std::ssize(values)});
  if (settings_.codec == "exact" || place.whole_size < settings_.encoding.exact_below)
    return values;
  if (!settings_.residuals) return encode_and_decode(sender, place, std::move(values));

  Tensor& residual = residuals_[{sender, tensor}];
  residual.resize(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = values[i] + residual[i];
  Tensor decoded = encode_and_decode(sender, place, values);
  for (std::size_t i = 0; i < values.size(); ++i)
    residual[i] = normal_or_zero(values[i] - decoded[i]);
  return decoded;
}

template <class Real>
auto Exchange<Real>::encode_and_decode(std::size_t sender, const TensorSlice& place,
                                       Tensor values) const -> Tensor {
  const CodecTwin& twin = twins<CodecTwin>().at(settings_.codec);
  const auto round_trip = std::get<RoundTrip<Real>>(std::tuple(twin.f32, twin.f64));
  const Encoding& encoding = settings_.encoding;
  std::int64_t length = settings_.columns.empty() ? 0 : settings_.columns[place.tensor];
  if (length == 0) length = encoding.block > 0 ? encoding.block : twin.block;

  for (std::int64_t first = 0; first < std::ssize(values); first += length) {
    const std::int64_t count = std::min(length, std::ssize(values) - first);
    BlockOptions options{.sign_mode = encoding.sign_mode};
    if (encoding.rounding == Rounding::stochastic) {
      options.dithers =
          codec_dithers(encoding.seed, sender, place.tensor, calls_, place.offset + first, count);
    }
    round_trip(std::span(values).subspan(first, count), options);
  }
  return values;
}

template class Exchange<float>;
template class Exchange<double>;

}  // namespace fusedstep::reference
