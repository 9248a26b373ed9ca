#pragma once

#include <cstddef>
#include <cstdint>

#include <fusedstep/kernels/codec/encoding.hpp>
#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/core/read_overflow_flag.hpp>

// The arguments of the kernels that encode, reduce and decode. Values are divided three times:
//
//   a row     32 values, one for each lane of a wave
//   a block   the values that a codec encodes together, such as the 128 that have one scale
//   a piece   whole blocks of one tensor, about 1,024 values in all
//
// A piece is a kernel's item of work, and a launch works on a run of consecutive pieces. A sender
// is a worker, or a group of workers, that encodes a message.
namespace fusedstep::detail {

inline constexpr int default_piece_length = 1024;

FUSEDSTEP_INLINE bool is_16_bit(DataType type) {
  return type == DataType::bf16 || type == DataType::f16;
}

/// Returns the type in which codecs compute on tensors of `type`, which is also that of residuals.
FUSEDSTEP_INLINE DataType compute_type(DataType type) {
  return is_16_bit(type) ? DataType::f32 : type;
}

/// A position, or a length, in the two forms that the tensors have when they are laid end to end.
struct LayoutOffset {
  /// This counts values, with each tensor padded as in an `Arena`. Residuals have this layout.
  std::int64_t value = 0;
  /// This counts the bytes of the encoded message.
  std::int64_t wire = 0;
};

/// Says how one tensor is cut into pieces. Kernels compute a piece's position from this, since a
/// table of all pieces would grow with the message. A row fills one cache line.
struct alignas(64) LayoutRow {
  std::int64_t first_piece, size;
  LayoutOffset start;
  /// The tensor's `ParameterInfo::offset`.
  std::int64_t offset;
  /// Its position in the caller's list.
  std::int32_t tensor;
  /// Its `ParameterInfo::index`.
  std::uint32_t index;
  /// Its row of `Codecs`, which is 0 if it is not compressed.
  std::int32_t codec;
  /// The values that the codec is given at once, and the bytes that they take on the wire.
  std::int32_t block, block_wire;
  std::int32_t blocks_in_piece;

  /// Returns the number of values in a full piece.
  FUSEDSTEP_INLINE std::int32_t piece_length() const { return blocks_in_piece * block; }

  /// Returns where a piece of this tensor starts. Pieces are numbered through all tensors.
  FUSEDSTEP_INLINE LayoutOffset place_of(std::int64_t piece_index) const {
    const std::int64_t blocks = (piece_index - first_piece) * blocks_in_piece;
    return {start.value + blocks * block, start.wire + blocks * block_wire};
  }
};

/// The consecutive pieces of one launch. The launch's pointers to residuals and messages point to
/// the first piece's.
struct PieceRun {
  /// The rows of the tensors that the pieces belong to.
  const LayoutRow* rows;
  std::int64_t row_count, first_piece, count;
  LayoutOffset start;
  /// The `Layout`'s `type` and `wire_type`.
  DataType type, wire_type;
  /// The launch is compiled for this codec, and skips the tensors of any other.
  int codec;
  /// Whether the launch takes all tensors uncompressed instead, with messages laid out like values.
  bool raw;
  /// If this table is given, the launch skips each tensor whose entry is null.
  void* const* present;
  /// If this flag is set, the launch does nothing.
  OverflowFlag overflow;
};

/// Points to one array for each of several senders. Array i starts at `first + i * stride`.
template <class Value>
struct Strided {
  Value* first = nullptr;
  std::int64_t stride = 0;
};

/// The settings that a kernel needs to encode.
struct EncodeOptions {
  /// The sender's number that keys the random bits when a sum is encoded again. It is the same for
  /// all owners, so the result does not depend on which rank owns a piece.
  static constexpr int owner = (1 << 24) - 1;

  SignMode sign_mode;
  Rounding rounding;
  std::uint64_t seed, step;
  /// The number of the launch's first sender.
  int first_sender;
  /// If this is given, it counts the skipped calls, which are subtracted from `step`.
  const std::uint64_t* skipped_calls = nullptr;
};

/// Points to the messages that a kernel adds, in the order of their senders. Of `count` senders,
/// `local_count` from `first_local` on are this rank's own.
struct Messages {
  int count = 1, first_local = 0, local_count = 1;
  /// The messages that this rank encoded.
  Strided<const std::byte> local = {};
  /// The messages that it received, without a gap for its own.
  Strided<const std::byte> remote = {};
  /// The sum is divided by this.
  double divisor = 1;
};

/// Has a kernel look for a value that is NaN or is beyond `limit` in magnitude.
struct RangeCheck {
  float limit = 0;
  /// The kernel writes `stamp` here if it finds one. Each call has a new stamp, so the word never
  /// needs clearing.
  std::int64_t* overflow_word = nullptr;
  std::int64_t stamp = 0;
};

/// This kernel encodes the values of one or more senders, each with its own residual. An item is
/// one piece of one sender.
struct EncodeArgs {
  PieceRun run;
  EncodeOptions options;
  /// Each sender's table of tensors. A null entry stands for zeros.
  Strided<void* const> tensors;
  /// If this is given, it replaces `tensors`, with one sender's values laid out like a residual.
  const std::byte* flat;
  /// This is null without error feedback.
  Strided<std::byte> residuals;
  Strided<std::byte> messages;
  /// If this has a word, each piece is also checked, while it is still in the nearest cache.
  RangeCheck check = {};
  /// The type of each entry of `tensors`. It may be null if all have `run.wire_type`.
  const DataType* types = nullptr;
};

/// This kernel decodes and adds messages, and encodes their sum again with the owner's residual. An
/// item is a piece.
struct ReduceArgs {
  PieceRun run;
  EncodeOptions options;
  Messages messages;
  /// This is null without error feedback.
  std::byte* residual;
  std::byte* message;
};

/// This kernel decodes and adds messages, often just one, into tensors. An item is a piece.
struct DecodeArgs {
  PieceRun run;
  Messages messages;
  void* const* results;
  /// Whether to write the results with non-temporal stores, which bypass the caches.
  bool non_temporal;
  /// The type of each result. It may be null if all have `run.wire_type`.
  const DataType* types = nullptr;
};

/// Says what an optimizer will do to the results of an exchange, in order, before it applies them.
/// The pointers are to the executor's memory.
struct ResultTransform {
  /// It first multiplies them by this factor.
  ScaleFactor factor = {};
  /// It then rounds each tensor to its type in this table.
  const DataType* types = nullptr;
  /// It last divides them by this loss scale, unless that is null.
  const double* scale = nullptr;
};

/// This kernel does nothing but a range check. An item is one piece of one worker.
struct RangeCheckArgs {
  PieceRun run;
  Strided<void* const> tensors;
  RangeCheck check;
  /// If `use.types` is given, values are checked as they will be after this transform.
  ResultTransform use = {};
  /// The type of each entry of `tensors`. It may be null if all have `run.type`.
  const DataType* types = nullptr;
};

/// This kernel writes `stamp` to `joined` if any rank's range check has found a value. It has one
/// item.
struct JoinFlagsArgs {
  const std::int64_t* overflow_words;
  int ranks;
  std::int64_t stamp;
  std::int64_t* joined;
  /// The kernel adds 1 to this when it first sets `joined` in a call.
  std::uint64_t* skipped_calls;
};

}  // namespace fusedstep::detail
