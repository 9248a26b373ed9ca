#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <fusedstep/comm/run/residual_store.hpp>
#include <fusedstep/comm/run/stage_clock.hpp>

namespace fusedstep::detail {

/// The tensors and settings of one call, as kernels see them.
struct Operands {
  /// The address of each source: first the tensors of local worker 0, then those of worker 1.
  void* const* sources = nullptr;
  void* const* results = nullptr;
  /// The type of each source and of each result. Either is null if none has a 16-bit type.
  const DataType* source_types = nullptr;
  const DataType* result_types = nullptr;
  /// What each sum is divided by: the number of samples for a mean, and otherwise 1.
  double divisor = 1;
  /// Whether results are written with non-temporal stores, which bypass the caches.
  bool non_temporal = false;
  /// If this flag is set, the call's kernels do nothing.
  OverflowFlag overflow = {};
  /// Whether the buckets go from the last to the first, as a backward pass produces them.
  bool reversed = false;
  /// Whether messages may point into the caller's tensors.
  bool may_send_tensors = false;
  /// If this has a word, the first stage checks the sources as it reads them.
  RangeCheck source_check = {};
};

/// Returns the power of two by which a group's sum is divided before it is encoded, so that a sum
/// of several workers' values does not overflow a codec of short range. It is 1 for other codecs.
double headroom_for(const AllReduceOptions& options);

/// Launches the kernels of each stage. They move a bucket between the caller's tensors, the
/// residuals of error feedback, and the buffer that messages are sent from and received into.
class StageWork {
 public:
  StageWork(const Executor& executor, const ExchangePlan& plan,
            const std::vector<TunedKernel>& kernels, ResidualStore& residuals, StageClock& clock);

  std::byte* buffer() const { return buffer_.as<std::byte>(); }
  const TunedKernel& decoder() const { return stages_.decoder(); }

  /// Gives the kernels of all stages this one label in profiles, in place of their own.
  void set_label(const char* label) { label_ = label; }
  const char* label_or(const char* own) const { return label_ != nullptr ? label_ : own; }

  /// Checks the range of all sources, or of some of their pieces, in a pass of its own.
  void check_sources(const Operands& operands, const RangeCheck& check,
                     std::optional<PieceRange> pieces = {});
  /// Writes `stamp` to `flag` if any result would not be finite after its `use`.
  void check_results(const ResultTransform& use, std::int64_t* flag, std::int64_t stamp);

  void begin(const Operands& operands);
  /// Runs one stage on one bucket. Each stage must be given the buckets in the call's order.
  void run(Stage stage, const Bucket& bucket);

 private:
  /// Copies each local worker's values to the buffer, for the ranks that sum its group.
  void gather_group(const Bucket& bucket);
  /// Encodes each local worker's values plus its residual into one area of the buffer.
  void encode_workers(const Bucket& bucket, Area area);
  /// Sums this rank's part of a local group exactly, and then encodes the sum plus its residual.
  void encode_group(const Bucket& bucket, int local);
  /// Encodes the blocks that this rank owns, with the second residual. Their values are the sum of
  /// all senders' messages, or if `from_sources` is set, the caller's own tensors.
  void reduce(const Bucket& bucket, bool from_sources);
  /// Writes the results. They are the owners' messages, or if `from_senders` is set, the sum of all
  /// senders' messages.
  void decode(const Bucket& bucket, bool from_senders);

  template <class Args>
  void launch(const char* label, PieceRange pieces, Args args, std::int64_t senders = 1);
  std::byte* at(Area area, const Bucket& bucket, int array = 0) const {
    return buffer() + routes_.offset(area, bucket, array);
  }
  /// Returns the position of a bucket's `count` values in a residual, and moves the cursor past
  /// them. A residual holds the buckets end to end, so a reversed call reads it from its end.
  std::int64_t take(std::int64_t& cursor, std::int64_t count) const;
  /// Returns the address of a position in a residual, or null if that residual is not kept.
  std::byte* address_in(const Tensor& residual, std::int64_t position) const;
  EncodeOptions encode_options(int first_sender) const;
  /// Lists the senders' messages for the blocks that this rank sums, from `start` in the bucket.
  Messages messages_of_senders(const Bucket& bucket, LayoutOffset start) const;

  Executor executor_;
  const ExchangePlan& plan_;
  const Routes& routes_;
  ResidualStore& residuals_;
  StageClock& clock_;
  std::int64_t tensor_count_, value_bytes_;
  double headroom_;
  StageLauncher stages_;
  Buffer buffer_;
  Operands operands_;
  const char* label_ = nullptr;
  /// How far the call has come in each residual. Workers without groups all use the first cursor.
  std::vector<std::int64_t> sender_cursors_;
  std::int64_t owner_cursor_ = 0;
};

}  // namespace fusedstep::detail
