#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/reduce/sum.hpp>

namespace fusedstep::detail {

void sum_arrays(const TunedKernel& decoder, const char* label, const SumArgs& args) {
  // The first item has only the values before the result's first whole cache line.
  launch(
      decoder.applied_to({.executor = decoder.executor,
                          .label = label,
                          .items = 1 + ceil_div(args.size, std::int64_t{SumArgs::values_per_item}),
                          .min_items_per_thread = 4}),
      args);
}

}  // namespace fusedstep::detail
