#include <fusedstep/kernels/codec/range_check.hpp>
#include <fusedstep/kernels/core/half.hpp>

namespace fusedstep::detail {

/// Applies the transform `use` to `max_abs`, the largest magnitude in a piece of `tensor`. Each
/// step of the transform is monotonic, so no value of the piece overflows unless this one does.
template <class Real>
FUSEDSTEP_INLINE Real transformed(Real max_abs, const ResultTransform& use, int tensor) {
  if (use.types == nullptr) return max_abs;
  const DataType type = use.types[tensor];
  max_abs *= static_cast<Real>(value_of(use.factor));
  if (type == DataType::f64) return max_abs;  // No loss scale takes it beyond a double's range.
  auto single = static_cast<float>(max_abs);
  if (type == DataType::f16) single = F16::widen(F16::narrow(single) & 0xffff0000U);
  if (type == DataType::bf16) single = Bf16::widen(Bf16::narrow(single) & 0xffff0000U);
  if (use.scale != nullptr) single *= static_cast<float>(1 / *use.scale);
  return static_cast<Real>(single);
}

/// The body of the kernel of `RangeCheckArgs`.
template <class Values>
struct RangeCheckBody {
  using Real = typename Values::Real;

  RangeCheckArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const std::int64_t worker = item < args.run.count ? 0 : item / args.run.count;
    const Piece<Real> piece(args.run, item - worker * args.run.count);
    const auto values = values_at<Values>(args.tensors.first, args.types,
                                          worker * args.tensors.stride + piece.tensor, args.run,
                                          piece.location.offset);
    if (values.data == nullptr) return;

    const Real max_abs = largest_magnitude(wave, values, piece.location.count);
    flag_if_beyond(wave, transformed(max_abs, args.use, piece.tensor), args.check);
  }
};

template <class Action>
void with_body(const RangeCheckArgs& args, const Action& action) {
  if (args.types != nullptr) return action(RangeCheckBody<MixedValues>{args});
  visit_real(args.run.type, [&]<class Real>() { action(RangeCheckBody<PlainValues<Real>>{args}); });
}

/// The body of the kernel of `JoinFlagsArgs`.
struct JoinFlagsBody {
  JoinFlagsArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t /*item*/) const {
    if (!wave.leader()) return;
    bool any = false;
    for (int rank = 0; rank < args.ranks; ++rank) any |= args.overflow_words[rank] == args.stamp;
    if (!any || *args.joined == args.stamp) return;
    *args.joined = args.stamp;
    ++*args.skipped_calls;
  }
};

template <class Action>
void with_body(const JoinFlagsArgs& args, const Action& action) {
  action(JoinFlagsBody{args});
}

template void run(ThisBackend, const Work&, const RangeCheckArgs&);
template void run(ThisBackend, const Work&, const JoinFlagsArgs&);

}  // namespace fusedstep::detail
