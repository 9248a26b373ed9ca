#include <fusedstep/kernels/core/overwrite.hpp>
#include <fusedstep/kernels/launch/backend.hpp>

namespace fusedstep::detail {

struct OverwriteBody {
  OverwriteArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t /*item*/) const {
    each_span(args.count, [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
      std::uint32_t* const span = args.words + first;
      wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
        // The words are not 0, since some processors write zeros twice as fast.
        auto ones = pack.sequence(1, 0);
        if (args.non_temporal) return pack.store_non_temporal(span, ones);
        pack.prefetch(span, 2048);
        pack.store(span, ones);
      });
    });
  }
};

template <class Action>
void with_body(const OverwriteArgs& args, const Action& action) {
  action(OverwriteBody{args});
}

template void run(ThisBackend, const Work&, const OverwriteArgs&);

}  // namespace fusedstep::detail
