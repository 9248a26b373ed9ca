#include <fusedstep/kernels/codec/range_check.hpp>

namespace fusedstep::detail {

/// A source of rows, as `BlockToEncode` takes one, that loads a block from an array.
template <class Codec, class Rows>
struct ArrayRows {
  Rows rows;
  const typename Rows::Real* values;
  int count;

  FUSEDSTEP_INLINE auto operator()(int first) const {
    return make_batch<batch_of<Codec, Rows>>(
        first, [&](int row) FUSEDSTEP_INLINE_LAMBDA { return rows.load(values, row, count); });
  }
  FUSEDSTEP_INLINE void prefetch(int row) const { rows.prefetch(values, row); }
};

/// The body of the kernel of `EncodeArgs`.
template <class Codec, class Real>
struct EncodeBody {
  EncodeArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    // The test saves a 64-bit division where there is one sender.
    const std::int64_t sender = item < args.run.count ? 0 : item / args.run.count;
    const Piece<Real> piece(args.run, item - sender * args.run.count);
    if (!piece.is_selected) return;

    const Real* values = nullptr;
    if (args.flat != nullptr) {
      values = reinterpret_cast<const Real*>(args.flat) + piece.location.place.value;
    } else if (const void* tensor =
                   args.tensors.first[sender * args.tensors.stride + piece.tensor]) {
      values = static_cast<const Real*>(tensor) + piece.location.offset;
    }
    auto rows = rows_of<Real>(wave);
    using Source = ArrayRows<Codec, decltype(rows)>;
    const auto source_of = [&](const BlockLocation& block) FUSEDSTEP_INLINE_LAMBDA {
      // A source of no values gives zeros, so a sender without a gradient still sends its residual.
      if (values == nullptr) return Source{rows, nullptr, 0};
      return Source{rows, values + (block.offset - piece.location.offset), block.count};
    };
    encode_piece<Codec>(rows, piece, args.options,
                        args.options.first_sender + static_cast<int>(sender), source_of,
                        args.residuals.first + sender * args.residuals.stride,
                        args.messages.first + sender * args.messages.stride);
    if (args.check.overflow_word != nullptr && values != nullptr)
      flag_if_beyond(wave, largest_magnitude(wave, values, piece.location.count), args.check);
  }
};

template <class Action>
void with_body(const EncodeArgs& args, const Action& action) {
  with_codec_body<EncodeBody>(args, action);
}

template void run(ThisBackend, const Work&, const EncodeArgs&);

}  // namespace fusedstep::detail
