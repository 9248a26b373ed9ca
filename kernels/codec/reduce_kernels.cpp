#include <fusedstep/kernels/codec/piece.hpp>

namespace fusedstep::detail {

template <class Codec, class Real>
struct ReduceBody {
  ReduceArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const Piece<Real> piece(args.run, item);
    if (!piece.taken) return;

    auto rows = rows_of<Real>(wave);
    const auto source_of = [&](const BlockAt& block) FUSEDSTEP_INLINE_LAMBDA {
      return SummedRows<Codec, decltype(rows)>{rows, args.messages, block};
    };
    encode_piece<Codec>(rows, piece, args.rules, EncodeRules::owner, source_of, args.residual,
                        args.message);
  }
};

template <class Action>
void with_body(const ReduceArgs& args, const Action& action) {
  with_codec_body<ReduceBody>(args, action);
}

template void run(ThisBackend, const Work&, const ReduceArgs&);

}  // namespace fusedstep::detail
