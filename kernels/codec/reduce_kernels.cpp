#include <fusedstep/kernels/codec/exact16.hpp>
#include <fusedstep/kernels/codec/piece.hpp>

namespace fusedstep::detail {

/// The body of the kernel of `ReduceArgs`. The sum goes from the decoder to the encoder without
/// being stored in an array.
template <class Codec, class Real>
struct ReduceBody {
  ReduceArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const Piece<Real> piece(args.run, item);
    if (!piece.is_selected) return;

    const bool may_be_full = has_default_settings(args.options, args.residual);
    with_rows<Codec>(wave, piece, may_be_full, [&](auto rows) FUSEDSTEP_INLINE_LAMBDA {
      const auto source_of = [&](const BlockLocation& block) FUSEDSTEP_INLINE_LAMBDA {
        return SummedRows<Codec, decltype(rows)>{rows, args.messages, block};
      };
      encode_piece<Codec>(rows, piece, args.options, EncodeOptions::owner, source_of, args.residual,
                          args.message);
    });
  }
};

template <class Action>
void with_body(const ReduceArgs& args, const Action& action) {
  if (!is_exact16(args.run)) return with_codec_body<ReduceBody>(args, action);
  visit_exact16(args.run, [&]<class Codec>() { action(ReduceBody<Codec, float>{args}); });
}

template void run(ThisBackend, const Work&, const ReduceArgs&);

}  // namespace fusedstep::detail
