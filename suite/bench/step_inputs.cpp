#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/suite/bench/step_inputs.hpp>
#include <fusedstep/suite/models/synthetic.hpp>

namespace fusedstep::suite {

reference::Values initial_weights(const Model& model, std::uint64_t seed, const Slice& slice) {
  reference::Values values(slice.count);
  if (model.read_weights) {
    model.read_weights(slice.tensor, slice.offset, values);
  } else {
    fill_random({seed, Purpose::weights, slice.tensor}, slice.offset, values);
  }
  return values;
}

reference::Values StepInputs::gradient(int step, int worker, const Slice& slice) const {
  reference::Values values(slice.count);
  if (const auto& files = config_.gradients) {
    files->read(step % files->steps(), worker, slice.tensor, slice.offset, values);
    return values;
  }
  // The native collective adds in its own order, so it gets values whose sums are all exact.
  const Purpose purpose = config_.is_native() ? Purpose::coarse_gradients : Purpose::gradients;
  fill_random({seed_, purpose, slice.tensor, step, worker}, slice.offset, values);
  const auto& exchange = config_.exchange;
  if (exchange && exchange->native && exchange->sums() &&
      detail::is_16_bit(exchange->options.type)) {
    // Only a sum of two such values is exact in bf16, so each position keeps those of two workers.
    for (std::int64_t i = 0; i < slice.count; ++i) {
      if ((slice.offset + i + worker) % exchange->options.workers > 1) values[i] = 0;
    }
  }
  return values;
}

}  // namespace fusedstep::suite
