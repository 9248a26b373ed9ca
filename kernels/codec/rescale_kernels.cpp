#include <fusedstep/kernels/codec/rescale.hpp>
#include <fusedstep/kernels/launch/backend.hpp>

namespace fusedstep::detail {

template <class Real>
struct RescaleResidualBody {
  RescaleResidualArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t chunk) const {
    const double wide = value_of(args.factor);
    if (wide == 1) return;
    const auto factor = static_cast<Real>(wide);
    const std::int64_t offset = chunk * args.chunk_size;
    const auto rescale = [&](auto x)
                             FUSEDSTEP_INLINE_LAMBDA { return flush_subnormal(x * factor); };
    each_span(flat_count(args.size, offset, args.chunk_size),
              [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
                Real* const span = static_cast<Real*>(args.values) + offset + first;
                wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
                  pack.store(span, map(rescale, pack.load(span)));
                });
              });
  }
};

template <class Action>
void with_body(const RescaleResidualArgs& args, const Action& action) {
  if (args.type == DataType::f64) return action(RescaleResidualBody<double>{args});
  action(RescaleResidualBody<float>{args});
}

template void run(ThisBackend, const Work&, const RescaleResidualArgs&);

}  // namespace fusedstep::detail
