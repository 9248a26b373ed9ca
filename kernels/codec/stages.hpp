#pragma once

#include <cstddef>
#include <cstdint>

#include <fusedstep/kernels/codec/encoding.hpp>
#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/core/read_overflow_flag.hpp>

// The kernels of an exchange. Their item of work is a piece: whole blocks of one tensor, of about
// 1,024 values together. Each kernel works on a run of consecutive pieces.
namespace fusedstep::detail {

/// Where something starts, were all tensors laid end to end.
struct Place {
  std::int64_t value = 0;  ///< As in an `Arena`.
  std::int64_t wire = 0;   ///< In bytes, when encoded.
};

/// How one tensor is cut up. A table of pieces would grow with the message.
struct alignas(64) LayoutRow {
  std::int64_t first_piece, size;
  Place start;
  std::int64_t offset;  ///< The tensor's `ParameterInfo::offset`.
  std::int32_t tensor;  ///< Its position in the caller's list.
  std::uint32_t index;  ///< Its `ParameterInfo::index`.
  std::int32_t codec;
  std::int32_t block, block_wire;  ///< What a codec is handed at once, in values and in bytes.
  std::int32_t blocks_in_piece;

  /// Returns the number of values in a full piece.
  FUSEDSTEP_INLINE std::int32_t piece_length() const { return blocks_in_piece * block; }

  FUSEDSTEP_INLINE Place place_of(std::int64_t piece_index) const {
    const std::int64_t blocks = (piece_index - first_piece) * blocks_in_piece;
    return {start.value + blocks * block, start.wire + blocks * block_wire};
  }
};

/// Residuals and messages given with a run start at its first piece.
struct PieceRun {
  const LayoutRow* rows;  ///< Those that it touches.
  std::int64_t row_count, first_piece, count;
  Place start;
  DataType type;
  /// A launch takes the tensors of this codec, and passes over the others.
  int codec;
  /// Whether it takes all of them as exact instead, with messages that are laid out like values.
  bool raw;
  /// If given, it passes over the tensors that are null here.
  void* const* present;
  /// If it holds, it passes over all.
  OverflowFlag overflow;
};

/// One array for each of several senders.
template <class Value>
struct Strided {
  Value* first = nullptr;
  std::int64_t stride = 0;
};

struct EncodeRules {
  /// The sender of second stages, for the random numbers.
  static constexpr int owner = (1 << 24) - 1;

  SignMode sign_mode;
  Rounding rounding;
  std::uint64_t seed, step;
  int first_sender;
  /// If given, so many of the calls that `step` counts were skipped.
  const std::uint64_t* skipped_calls = nullptr;
};

/// Messages to add, in the order of their senders.
struct Messages {
  int count = 1, first_local = 0, local_count = 1;
  Strided<const std::byte> local = {};   ///< Those that this rank encoded.
  Strided<const std::byte> remote = {};  ///< The others.
  double divisor = 1;
};

/// Each of some senders encodes its values plus its residual. An item is one sender's piece.
struct EncodeArgs {
  PieceRun run;
  EncodeRules rules;
  Strided<void* const> tensors;  ///< By tensor. Null stands for zeros.
  const std::byte* flat;  ///< If given, one sender's values instead, laid out like a residual.
  Strided<std::byte> residuals;  ///< Null for none.
  Strided<std::byte> messages;
};

/// Adds messages, divides, and encodes again with the second residual. An item is a piece.
struct ReduceArgs {
  PieceRun run;
  EncodeRules rules;
  Messages messages;
  std::byte* residual;  ///< Null for none.
  std::byte* message;
};

/// Adds messages, often just one, and divides, into tensors. An item is a piece.
struct DecodeArgs {
  PieceRun run;
  Messages messages;
  void* const* results;
  bool non_temporal;  ///< Whether to write them past the caches.
};

/// What an optimizer will do to the results of an exchange before it applies them, in this order.
/// Pointers are to the executor's memory.
struct ResultUse {
  Factor factor = {};               ///< It multiplies them by this,
  const DataType* types = nullptr;  ///< rounds each tensor to its type here,
  const double* scale = nullptr;    ///< and divides by this loss scale, unless that is null.
};

/// Looks for a value that is not a number or is beyond a limit. An item is one worker's piece.
struct RangeCheckArgs {
  PieceRun run;
  Strided<void* const> tensors;
  float limit;
  /// Set to `stamp` if there is such a value. A new stamp for each call saves clearing it.
  std::int64_t* verdict;
  std::int64_t stamp;
  /// If it has types, values are judged as they will be after this use.
  ResultUse use = {};
};

/// Joins the ranks' verdicts of a range check. There is one item.
struct JoinFlagsArgs {
  const std::int64_t* verdicts;
  int ranks;
  std::int64_t stamp;
  std::int64_t* joined;
  std::uint64_t* skipped_calls;  ///< Counts the call when `joined` is first set.
};

}  // namespace fusedstep::detail
