#include <fusedstep/kernels/codec/piece.hpp>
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
template <class Real>
struct RangeCheckBody {
  RangeCheckArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const std::int64_t worker = item < args.run.count ? 0 : item / args.run.count;
    const Piece<Real> piece(args.run, item - worker * args.run.count);
    const void* tensor = args.tensors.first[worker * args.tensors.stride + piece.tensor];
    if (tensor == nullptr) return;

    auto rows = rows_of<Real>(wave);
    using Rows = decltype(rows);
    const Real* values = static_cast<const Real*>(tensor) + piece.location.offset;
    const auto load = [&](int row) FUSEDSTEP_INLINE_LAMBDA {
      return rows.load(values, row, piece.location.count);
    };
    const auto add = [](auto size, auto x)
                         FUSEDSTEP_INLINE_LAMBDA { return max(size, magnitude_key(x)); };
    typename Rows::Magnitudes magnitudes{};
    stream_rows(
        piece.location.count,
        [&](int first) FUSEDSTEP_INLINE_LAMBDA { return make_batch<Rows::batch>(first, load); },
        [&](int /*row*/, const auto& x)
            FUSEDSTEP_INLINE_LAMBDA { magnitudes = map(add, magnitudes, x); });
    const Real max_abs =
        transformed(__builtin_bit_cast(Real, rows.fold(magnitudes, Max{})), args.use, piece.tensor);
    // Several threads may store here, but all store the same value.
    if (magnitude_key(max_abs) > magnitude_key(static_cast<Real>(args.limit)) && rows.leader())
      *static_cast<volatile std::int64_t*>(args.overflow_word) = args.stamp;
  }
};

template <class Action>
void with_body(const RangeCheckArgs& args, const Action& action) {
  visit_real(args.run.type, [&]<class Real>() { action(RangeCheckBody<Real>{args}); });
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
