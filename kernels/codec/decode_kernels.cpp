#include <fusedstep/kernels/codec/exact16.hpp>
#include <fusedstep/kernels/codec/piece.hpp>

namespace fusedstep::detail {

/// Returns whether there is nothing to add or divide.
FUSEDSTEP_INLINE bool is_single(const Messages& messages) {
  return messages.count == 1 && messages.local_count == 1 && messages.divisor == 1;
}

/// The body of the kernel of `DecodeArgs`. `Values` is `PlainValues` or `MixedValues`.
template <class Codec, class Values>
struct DecodeBody {
  using Real = typename Values::Real;

  DecodeArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const Piece<Real> piece(args.run, item);
    if (!piece.is_selected) return;

    auto rows = rows_of<Real>(wave);
    const auto tensor = values_at<Values>(args.results, args.types, piece.tensor, args.run, 0);
    const Messages& messages = args.messages;
    const bool is_single_message = is_single(messages);
    piece.template each_block<Codec>(rows, [&](const BlockLocation& block) FUSEDSTEP_INLINE_LAMBDA {
      const SummedRows<Codec, decltype(rows)> sum{rows, messages, block};
      const Values result = tensor + block.offset;
      const auto store = [&](int row, const auto& values) FUSEDSTEP_INLINE_LAMBDA {
        if (!args.non_temporal) result.prefetch(rows, row + Codec::prefetch_rows);
        result.store(rows, row, block.count, values, args.non_temporal);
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

template <>
struct DecodeBody<CopyHalves, MixedValues> {
  DecodeArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const Piece<float> piece(args.run, item);
    if (!piece.is_selected) return;
    const BlockLocation& at = piece.location;
    copy_halves(rows_of<float>(wave),
                reinterpret_cast<const std::uint16_t*>(args.messages.local.first + at.place.wire),
                static_cast<std::uint16_t*>(args.results[piece.tensor]) + at.offset, at.count,
                args.non_temporal);
  }
};

template <class Codec, class Real>
using PlainDecodeBody = DecodeBody<Codec, PlainValues<Real>>;

template <class Action>
void with_body(const DecodeArgs& args, const Action& action) {
  const auto mixed = [&]<class Codec>() { action(DecodeBody<Codec, MixedValues>{args}); };
  if (!is_exact16(args.run)) {
    if (args.types == nullptr) return with_codec_body<PlainDecodeBody>(args, action);
    return Codecs::visit(args.run.codec, mixed);
  }
  if (is_single(args.messages)) return mixed.template operator()<CopyHalves>();
  visit_exact16(args.run, mixed);
}

template void run(ThisBackend, const Work&, const DecodeArgs&);

}  // namespace fusedstep::detail
