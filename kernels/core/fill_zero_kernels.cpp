#include <fusedstep/kernels/core/fill_zero.hpp>
#include <fusedstep/kernels/launch/backend.hpp>

namespace fusedstep::detail {

struct FillZeroBody {
  FillZeroArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t chunk) const {
    const std::int64_t offset = chunk * args.chunk_size;
    each_span(flat_count(args.size, offset, args.chunk_size),
              [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
                wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
                  pack.store(args.words + offset + first, pack.sequence(args.value, 0));
                });
              });
  }
};

template <class Action>
void with_body(const FillZeroArgs& args, const Action& action) {
  action(FillZeroBody{args});
}

template void run(ThisBackend, const Work&, const FillZeroArgs&);

}  // namespace fusedstep::detail
