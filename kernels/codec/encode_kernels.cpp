#include <fusedstep/kernels/codec/exact16.hpp>
#include <fusedstep/kernels/codec/range_check.hpp>

namespace fusedstep::detail {

/// A source of rows, as `BlockToEncode` takes one, that loads a block from an array.
template <class Codec, class Rows, class Values>
struct ArrayRows {
  Rows rows;
  Values values;
  int count;

  FUSEDSTEP_INLINE auto operator()(int first) const {
    return values.template load<batch_of<Codec, Rows>>(rows, first, count);
  }
  FUSEDSTEP_INLINE void prefetch(int row) const { values.prefetch(rows, row); }
};

/// The body of the kernel of `EncodeArgs`. `Values` is `PlainValues` or `MixedValues`.
template <class Codec, class Values>
struct EncodeBody {
  using Real = typename Values::Real;

  EncodeArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    // The test saves a 64-bit division where there is one sender.
    const std::int64_t sender = item < args.run.count ? 0 : item / args.run.count;
    const Piece<Real> piece(args.run, item - sender * args.run.count);
    if (!piece.is_selected) return;

    const Values values = args.flat != nullptr
                              ? Values::of(args.flat, args.run.type) + piece.location.place.value
                              : values_at<Values>(args.tensors.first, args.types,
                                                  sender * args.tensors.stride + piece.tensor,
                                                  args.run, piece.location.offset);
    if constexpr (std::is_same_v<Values, MixedValues>) {
      encode(rows_of<Real>(wave), piece, sender, values);
    } else {
      const bool may_be_full =
          values.data != nullptr && has_default_settings(args.options, args.residuals.first);
      with_rows<Codec>(wave, piece, may_be_full, [&](auto rows) FUSEDSTEP_INLINE_LAMBDA {
        encode(rows, piece, sender, values);
      });
    }
    if (args.check.overflow_word != nullptr && values.data != nullptr)
      flag_if_beyond(wave, largest_magnitude(wave, values, piece.location.count), args.check);
  }

  template <class Rows>
  FUSEDSTEP_INLINE void encode(Rows rows, const Piece<Real>& piece, std::int64_t sender,
                               const Values& values) const {
    std::byte* const message = args.messages.first + sender * args.messages.stride;
    if constexpr (std::is_same_v<Codec, CopyHalves>) {
      copy_halves(rows, values.halves(),
                  reinterpret_cast<std::uint16_t*>(message + piece.location.place.wire),
                  piece.location.count);
    } else {
      using Source = ArrayRows<Codec, Rows, Values>;
      const auto source_of = [&](const BlockLocation& block) FUSEDSTEP_INLINE_LAMBDA {
        // A source of no values gives zeros, so a sender without a gradient still sends its
        // residual.
        if (!Rows::is_full && values.data == nullptr) return Source{rows, {}, 0};
        return Source{rows, values + (block.offset - piece.location.offset), block.count};
      };
      encode_piece<Codec>(rows, piece, args.options,
                          args.options.first_sender + static_cast<int>(sender), source_of,
                          args.residuals.first + sender * args.residuals.stride, message);
    }
  }
};

template <class Codec, class Real>
using PlainEncodeBody = EncodeBody<Codec, PlainValues<Real>>;

template <class Action>
void with_body(const EncodeArgs& args, const Action& action) {
  if (is_exact16(args.run)) return action(EncodeBody<CopyHalves, MixedValues>{args});
  if (args.types == nullptr) return with_codec_body<PlainEncodeBody>(args, action);
  Codecs::visit(args.run.codec,
                [&]<class Codec>() { action(EncodeBody<Codec, MixedValues>{args}); });
}

template void run(ThisBackend, const Work&, const EncodeArgs&);

}  // namespace fusedstep::detail
