#include <algorithm>
#include <cmath>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/bench/exchange_twin.hpp>

namespace fusedstep::suite {
namespace {

std::int64_t default_block(const AllReduceOptions& options) {
  return options.encoding.block > 0 ? options.encoding.block : find_codec(options.codec).block;
}

template <class Real>
std::vector<Real> run_twin(reference::Exchange<Real>& exchange, Op op,
                           std::vector<reference::WorkerOf<Real>> workers) {
  if (op == Op::all_gather) return exchange.all_gather(std::move(workers[0].gradients))[0].value();
  if (op != Op::allreduce && op != Op::reduce_scatter)
    return exchange.broadcast(std::move(workers[0].gradients))[0].value();
  auto sums = op == Op::allreduce ? exchange.all_reduce(std::move(workers))
                                  : exchange.reduce_scatter(std::move(workers));
  if (!sums) results::bad_input("the guard skips the exchange, since the gradients overflow in it");
  return std::move(sums->front().value());
}

}  // namespace

double SquaredError::relative() const { return error == 0 ? 0 : std::sqrt(error / exact); }

ExchangeTwin::ExchangeTwin(const WorkloadConfig& config, const StepInputs& inputs)
    : config_(config.exchange.value()), inputs_(inputs), sizes_(config.model->sizes()) {}

std::int64_t ExchangeTwin::longest_block(const AllReduceOptions& options) {
  const std::vector<std::int64_t>& columns = options.columns;
  return columns.empty() ? default_block(options)
                         : std::max<std::int64_t>(std::ranges::max(columns), 1);
}

Slice ExchangeTwin::widened(const Slice& slice) const {
  const std::vector<std::int64_t>& columns = config_.options.columns;
  const std::int64_t block =
      columns.empty() ? default_block(config_.options) : columns[slice.tensor];
  const std::int64_t begin = slice.offset / block * block;
  const std::int64_t end =
      std::min((slice.offset + slice.count + block - 1) / block * block, sizes_[slice.tensor]);
  return {.offset = begin, .tensor = slice.tensor, .count = static_cast<std::int32_t>(end - begin)};
}

std::vector<reference::Array> ExchangeTwin::results(const Slice& slice, int steps,
                                                    SquaredError* last) const {
  return config_.options.type == DataType::f64 ? results_in<double>(slice, steps, last)
                                               : results_in<float>(slice, steps, last);
}

template <class Real>
std::vector<reference::Array> ExchangeTwin::results_in(const Slice& slice, int steps,
                                                       SquaredError* last) const {
  const AllReduceOptions& options = config_.options;
  const Slice wide = widened(slice);
  const std::int64_t skipped = slice.offset - wide.offset;
  const bool rounds = detail::is_16_bit(options.type);
  reference::ExchangeSettings settings = reference_settings(options);
  if (rounds) settings.result_types = {options.type};
  reference::Exchange<Real> exchange(std::move(settings),
                                     reference::TensorSlice{static_cast<std::size_t>(slice.tensor),
                                                            wide.offset, sizes_[slice.tensor]});
  std::vector<reference::Array> all;
  for (int step = 0; step < steps; ++step) {
    std::vector<double> exact(last != nullptr && step + 1 == steps ? slice.count : 0);
    std::vector<reference::WorkerOf<Real>> workers(config_.sums() ? options.workers : 1);
    const double weight = options.reduction == Reduction::mean ? 1.0 / options.workers : 1;
    for (int worker = 0; worker < std::ssize(workers); ++worker) {
      reference::Values values = inputs_.gradient(step, worker, wide);
      if (rounds) values = reference::values_of<float>(reference::array_of(values, options.type));
      for (std::size_t i = 0; i < exact.size(); ++i)
        exact[i] += static_cast<double>(values[skipped + i]);
      workers[worker].gradients.emplace_back(std::in_place, values.begin(), values.end());
    }
    std::vector<Real> result = run_twin(exchange, config_.op, std::move(workers));
    result.erase(result.begin(), result.begin() + skipped);
    result.resize(slice.count);
    for (std::size_t i = 0; i < exact.size(); ++i) {
      const double wanted = exact[i] * weight;
      const double error = static_cast<double>(result[i]) - wanted;
      *last += {error * error, wanted * wanted};
    }
    all.push_back(rounds ? reference::array_of(result, options.type)
                         : reference::Array::of_words(options.type, result));
  }
  return all;
}

}  // namespace fusedstep::suite
