#include <fusedstep/kernels/codec/rescale.hpp>
#include <fusedstep/kernels/codec/residual.hpp>
#include <fusedstep/kernels/launch/backend.hpp>

namespace fusedstep::detail {

/// Stores `function` of each value in one chunk of a flat array. `to` may be `from`.
template <class Real, class Wave, class Function>
FUSEDSTEP_INLINE void map_chunk(Wave wave, const FlatChunks& chunks, std::int64_t chunk,
                                const void* from, void* to, Function function) {
  const std::int64_t offset = chunk * chunks.chunk_size;
  const int length = flat_count(chunks.size, offset, chunks.chunk_size);
  each_span(length, [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
    const Real* const source = static_cast<const Real*>(from) + offset + first;
    Real* const target = static_cast<Real*>(to) + offset + first;
    wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
      pack.store(target, map(function, pack.load(source)));
    });
  });
}

template <class Real>
struct RescaleResidualBody {
  RescaleResidualArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t chunk) const {
    const double wide = value_of(args.factor);
    if (wide == 1) return;
    const auto factor = static_cast<Real>(wide);
    const bool of_residuals = args.kind == ArrayKind::residuals;
    const auto rescale = [&](auto x) FUSEDSTEP_INLINE_LAMBDA {
      return of_residuals ? normal_or_zero(x * factor) : flush_subnormal(x * factor);
    };
    map_chunk<Real>(wave, args.chunks, chunk, args.values, args.values, rescale);
  }
};

template <class Action>
void with_body(const RescaleResidualArgs& args, const Action& action) {
  if (args.chunks.type == DataType::f64) return action(RescaleResidualBody<double>{args});
  action(RescaleResidualBody<float>{args});
}

template <class Real>
struct CopyResidualBody {
  CopyResidualArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t chunk) const {
    if (args.only_if.word != nullptr && !is_set(args.only_if)) return;
    map_chunk<Real>(wave, args.chunks, chunk, args.from, args.to,
                    [](auto x) FUSEDSTEP_INLINE_LAMBDA { return normal_or_zero(x); });
  }
};

template <class Action>
void with_body(const CopyResidualArgs& args, const Action& action) {
  if (args.chunks.type == DataType::f64) return action(CopyResidualBody<double>{args});
  action(CopyResidualBody<float>{args});
}

template void run(ThisBackend, const Work&, const RescaleResidualArgs&);
template void run(ThisBackend, const Work&, const CopyResidualArgs&);

}  // namespace fusedstep::detail
