#pragma once

#include <fusedstep/kernels/codec/codecs.hpp>
#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/reduce/tree_sum.hpp>

#if defined(FUSEDSTEP_SIMD_BACKEND)
#include <fusedstep/kernels/launch/simd_rows.hpp>
#else
#include <fusedstep/kernels/launch/warp_rows.hpp>
#endif

// The code that the kernels of stages.hpp have in common.
namespace fusedstep::detail {

/// Says where some consecutive values are: a block, or a whole piece.
struct BlockLocation {
  int count;
  /// The position of the first value in the caller's tensor.
  std::int64_t offset;
  /// Its position from the start of the launch's run.
  LayoutOffset place;
};

/// One item of a launch, located in the layout.
template <class Real>
class Piece {
 public:
  /// Locates piece `index` of `run`.
  FUSEDSTEP_INLINE Piece(const PieceRun& run, std::int64_t index) {
    const std::int64_t piece = run.first_piece + index;
    // A binary search finds the last tensor that starts at or before the piece.
    const LayoutRow* found = run.rows;
    for (std::int64_t rows = run.row_count; rows > 1; rows -= rows / 2) {
      if (found[rows / 2].first_piece <= piece) found += rows / 2;
    }
    const LayoutRow row = *found;
    const LayoutOffset place = row.place_of(piece);
    const std::int64_t offset = place.value - row.start.value;
    const std::int64_t value = place.value - run.start.value;
    tensor = row.tensor;
    parameter_index = row.index;
    slice_offset = row.offset;
    const std::int64_t wire =
        run.raw ? value * std::int64_t{sizeof(Real)} : place.wire - run.start.wire;
    location = {.count = flat_count(row.size, offset, row.piece_length()),
                .offset = offset,
                .place = {.value = value, .wire = wire}};
    is_selected = (run.raw || row.codec == run.codec) &&
                  (run.present == nullptr || run.present[tensor] != nullptr) &&
                  !is_set(run.overflow);
    block_ = row.block;
    block_wire_ = row.block_wire;
  }

  /// Returns whether the piece and its blocks have their default lengths.
  template <class Codec>
  FUSEDSTEP_INLINE bool is_full() const {
    return location.count == default_piece_length &&
           (!Codec::has_block_length || block_ == Codec::block);
  }

  /// Calls `action` with the `BlockLocation` of each block of the piece.
  template <class Codec, class Rows, class Action>
  FUSEDSTEP_INLINE void each_block(Rows /*rows*/, const Action& action) const {
    // NOLINTNEXTLINE(misc-const-correctness): most codecs change it
    BlockLocation block = location;
    if constexpr (Codec::has_block_length) {
      const int length = Rows::is_full ? Codec::block : block_;
      for (int left = location.count; left > 0; left -= length) {
        block.count = Rows::is_full ? length : min(left, length);
        action(block);
        block.offset += length;
        block.place = {block.place.value + length, block.place.wire + block_wire_};
      }
    } else {
      if constexpr (Rows::is_full) block.count = default_piece_length;
      action(block);
    }
  }

  int tensor;
  // The tensor's `ParameterInfo::index` and `offset`, which key its stochastic rounding.
  std::uint32_t parameter_index;
  std::int64_t slice_offset;
  BlockLocation location;
  /// Whether this launch works on the piece.
  bool is_selected;

 private:
  int block_, block_wire_;
};

/// Calls `action` with the rows in which to process a piece.
///
/// With wide vectors, the tests for a block's end, for the settings and for the senders take about
/// as many instructions as a row's arithmetic. So `action` is compiled a second time, for full
/// rows. There the lengths and the settings are constants, and senders are added a batch of rows at
/// a time. A full piece takes that copy if `may_be_full`.
template <class Codec, class Real, class Wave, class Action>
FUSEDSTEP_INLINE void with_rows(Wave wave, const Piece<Real>& piece, bool may_be_full,
                                const Action& action) {
  using Rows = decltype(rows_of<Real>(wave));
  if constexpr (Codec::has_full_form && Rows::has_full_form) {
    if (may_be_full && piece.template is_full<Codec>()) return action(typename Rows::FullForm{});
  }
  action(rows_of<Real>(wave));
}

/// A source of rows, as `BlockToEncode` takes one, that decodes and adds one block of all messages.
template <class Codec, class Rows>
struct SummedRows {
  Rows rows;
  const Messages& messages;
  const BlockLocation& block;

  /// Returns the batch of one message's block that starts at row `first`.
  FUSEDSTEP_INLINE auto decoded(const std::byte* message, int first) const {
    constexpr int batch = batch_of<Codec, Rows>;
    return make_batch<batch>(first, [&](int row) FUSEDSTEP_INLINE_LAMBDA {
      // A batch may reach past the block. Repeating the last row there avoids a branch before each
      // load.
      const int safe = batch == 1 || Rows::is_full ? row : min(row, row_count(block.count) - 1);
      return Codec::decode(rows, block.count, message + block.place.wire, safe);
    });
  }

  FUSEDSTEP_INLINE const std::byte* message_of(int sender) const {
    const int local = sender - messages.first_local;
    if (local >= 0 && local < messages.local_count)
      return messages.local.first + local * messages.local.stride;
    return messages.remote.first +
           (local < 0 ? sender : sender - messages.local_count) * messages.remote.stride;
  }

  /// Returns the batch of sums that starts at row `first`.
  FUSEDSTEP_INLINE auto operator()(int first) const {
    // The scalar back end keeps rows in memory anyway, so calling one copy of the decoder costs it
    // nothing, and saves build time.
    if constexpr (Codec::lossy && std::is_same_v<Rows, SerialRows<typename Rows::Real>>) {
      return shared_sum(first);
    } else {
      return sum(first);
    }
  }

  FUSEDSTEP_SHARED_LOOP auto shared_sum(int first) const { return sum(first); }

  FUSEDSTEP_INLINE auto sum(int first) const {
    auto sums = tree_sum(messages.count, [&](int sender) FUSEDSTEP_INLINE_LAMBDA {
      return decoded(message_of(sender), first);
    });
    const auto divisor = static_cast<typename Rows::Real>(messages.divisor);
    if (divisor == 1) return sums;
    const auto divide = [=](auto x) FUSEDSTEP_INLINE_LAMBDA { return x / divisor; };
    return map([&](const auto& row) FUSEDSTEP_INLINE_LAMBDA { return map(divide, row); }, sums);
  }

  /// Messages have just been written or received, so they are in the caches.
  FUSEDSTEP_INLINE void prefetch(int /*row*/) const {}
};

/// Encodes one sender's piece into `message`, and updates `residuals` unless that is null.
/// `source_of(block)` returns the source of each block's values.
template <class Codec, class Rows, class SourceOf>
FUSEDSTEP_INLINE void encode_piece(Rows rows, const Piece<typename Rows::Real>& piece,
                                   const EncodeOptions& options, int sender,
                                   const SourceOf& source_of, std::byte* residuals,
                                   std::byte* message) {
  using Real = typename Rows::Real;
  std::uint64_t key = 0;
  if (Codec::has_rounding && !Rows::is_full && options.rounding == Rounding::stochastic) {
    // The purpose keeps these random numbers apart from the optimizers' and from other senders'.
    const std::uint32_t purpose = 4U | static_cast<std::uint32_t>(sender) << 8;
    const std::uint64_t skipped = options.skipped_calls != nullptr ? *options.skipped_calls : 0;
    key = philox_key(options.seed, purpose, piece.parameter_index, options.step - skipped);
  }
  piece.template each_block<Codec>(rows, [&](const BlockLocation& block) FUSEDSTEP_INLINE_LAMBDA {
    const auto source = source_of(block);
    Real* const residual =
        residuals != nullptr ? reinterpret_cast<Real*>(residuals) + block.place.value : nullptr;
    // NOLINTNEXTLINE(misc-const-correctness): a codec of several passes changes it
    BlockToEncode<Codec, Rows, decltype(source)> values(
        rows, block.count, options, source, residual, key, piece.slice_offset + block.offset);
    Codec::encode(values, message + block.place.wire);
  });
}

/// Calls `visitor.operator()<Real>()` for f32 or f64.
template <class Visitor>
void visit_real(DataType type, const Visitor& visitor) {
  if (type == DataType::f64) return visitor.template operator()<double>();
  visitor.template operator()<float>();
}

/// Calls `action` with the `Body` for the codec and the type that `args` name.
template <template <class, class> class Body, class Args, class Action>
void with_codec_body(const Args& args, const Action& action) {
  visit_real(args.run.type, [&]<class Real>() {
    Codecs::visit(args.run.codec, [&]<class Codec>() { action(Body<Codec, Real>{args}); });
  });
}

}  // namespace fusedstep::detail
