#include <fusedstep/kernels/codec/rescale.hpp>
#include <fusedstep/kernels/codec/residual.hpp>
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
    const bool of_residuals = args.kind == Holds::residuals;
    const auto rescale = [&](auto x) FUSEDSTEP_INLINE_LAMBDA {
      return of_residuals ? normal_or_zero(x * factor) : flush_subnormal(x * factor);
    };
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

template <class Real>
struct CopyResidualBody {
  CopyResidualArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t chunk) const {
    if (args.only_if.word != nullptr && !holds(args.only_if)) return;
    const std::int64_t offset = chunk * args.chunk_size;
    const auto kept = [](auto x) FUSEDSTEP_INLINE_LAMBDA { return normal_or_zero(x); };
    each_span(flat_count(args.size, offset, args.chunk_size),
              [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
                const Real* const from = static_cast<const Real*>(args.from) + offset + first;
                Real* const to = static_cast<Real*>(args.to) + offset + first;
                wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
                  pack.store(to, map(kept, pack.load(from)));
                });
              });
  }
};

template <class Action>
void with_body(const CopyResidualArgs& args, const Action& action) {
  if (args.type == DataType::f64) return action(CopyResidualBody<double>{args});
  action(CopyResidualBody<float>{args});
}

template void run(ThisBackend, const Work&, const RescaleResidualArgs&);
template void run(ThisBackend, const Work&, const CopyResidualArgs&);

}  // namespace fusedstep::detail
