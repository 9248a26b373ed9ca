#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/reduce/range_check.hpp>

namespace fusedstep::detail {

struct RangeCheckBody {
  RangeCheckArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const Chunk chunk = args.chunks[item % args.chunk_count];
    const float* tensor = args.tensors[item / args.chunk_count * args.tensor_count + chunk.tensor];
    if (tensor == nullptr) return;

    const auto in_range = [limit = args.limit](auto x)
                              FUSEDSTEP_INLINE_LAMBDA { return magnitude(x) <= limit; };
    std::uint32_t fine = ~0U;
    read_rows(wave, tensor + chunk.offset, chunk.count,
              [&](const auto& row) FUSEDSTEP_INLINE_LAMBDA { fine &= wave.ballot(row, in_range); });
    // Several threads may store here, but all store the same value.
    if (fine != ~0U && wave.leader())
      *static_cast<volatile std::int64_t*>(args.verdict) = args.stamp;
  }
};

template <class Action>
void with_body(const RangeCheckArgs& args, const Action& action) {
  action(RangeCheckBody{args});
}

template void run(ThisBackend, const Work&, const RangeCheckArgs&);

}  // namespace fusedstep::detail
