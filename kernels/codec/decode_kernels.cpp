#include <fusedstep/kernels/codec/piece.hpp>

namespace fusedstep::detail {

/// The body of the kernel of `DecodeArgs`.
template <class Codec, class Real>
struct DecodeBody {
  DecodeArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const Piece<Real> piece(args.run, item);
    if (!piece.is_selected) return;

    auto rows = rows_of<Real>(wave);
    auto* const tensor = static_cast<Real*>(args.results[piece.tensor]);
    const Messages& messages = args.messages;
    const bool is_single_message =
        messages.count == 1 && messages.local_count == 1 && messages.divisor == 1;
    piece.template each_block<Codec>([&](const BlockLocation& block) FUSEDSTEP_INLINE_LAMBDA {
      const SummedRows<Codec, decltype(rows)> sum{rows, messages, block};
      Real* const result = tensor + block.offset;
      const auto store = [&](int row, const auto& values) FUSEDSTEP_INLINE_LAMBDA {
        if (!args.non_temporal) rows.prefetch(result, row + Codec::prefetch_rows);
        rows.store(result, row, block.count, values, args.non_temporal);
      };
      if (!is_single_message) return stream_rows(block.count, sum, store);
      stream_rows(
          block.count,
          [&](int first)
              FUSEDSTEP_INLINE_LAMBDA { return sum.decoded(messages.local.first, first); },
          store);
    });
  }
};

template <class Action>
void with_body(const DecodeArgs& args, const Action& action) {
  with_codec_body<DecodeBody>(args, action);
}

template void run(ThisBackend, const Work&, const DecodeArgs&);

}  // namespace fusedstep::detail
