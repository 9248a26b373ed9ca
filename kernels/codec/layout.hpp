#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>
#include <fusedstep/kernels/core/table.hpp>
#include <fusedstep/kernels/core/tuned_kernel.hpp>

namespace fusedstep::detail {

/// The pieces from `begin` up to, but not including, `end`.
struct PieceRange {
  std::int64_t begin = 0, end = 0;

  std::int64_t count() const { return end - begin; }
};

/// Says how a list of tensors is cut into pieces, and where each piece lies in a residual and on
/// the wire. It allocates nothing on a device.
class Layout {
 public:
  /// Checks the descriptors and the settings. `order` lists the tensors in the order in which they
  /// are laid end to end. By default they keep the order of `parameters`. `type` is the
  /// `wire_type`.
  Layout(const ParameterList& parameters, const CodecInfo& codec, const Encoding& encoding,
         const Columns& columns, DataType type, std::span<const std::size_t> order = {});

  /// Returns a row for each tensor in that order, and one more that marks the end.
  const std::vector<LayoutRow>& rows() const { return rows_; }
  /// Returns the type of the arithmetic and the residuals, which is f32 or f64.
  DataType type() const { return compute_type(wire_type_); }
  /// Returns the type in which tensors travel if they are not compressed.
  DataType wire_type() const { return wire_type_; }
  /// Returns the bytes of a value of `type()`.
  std::int64_t value_bytes() const { return value_bytes_; }
  PieceRange all() const { return {0, rows_.back().first_piece}; }

  /// Returns the row that holds a piece. The end of all pieces is in the last row.
  std::size_t row_of(std::int64_t piece) const;
  /// Returns where a piece starts.
  LayoutOffset place(std::int64_t piece) const { return rows_[row_of(piece)].place_of(piece); }
  /// Returns the values and the bytes that some pieces take up.
  LayoutOffset extent(PieceRange range) const;
  /// Returns the last piece that starts at or before position `value` of a residual, or the end of
  /// all pieces if `value` is beyond them.
  std::int64_t piece_at(std::int64_t value) const;

 private:
  DataType wire_type_;
  std::int64_t value_bytes_;
  std::vector<LayoutRow> rows_;
};

/// Launches the kernels of stages.hpp over ranges of a layout, which must outlive it.
class StageLauncher {
 public:
  /// A launch wakes no thread for fewer pieces than this.
  static constexpr std::int64_t min_pieces_per_thread = 16;

  /// `kernels` are what `tune_stages` returned for the layout.
  StageLauncher(const Layout& layout, std::vector<TunedKernel> kernels);

  Choices choices() const { return choices_of(kernels_); }
  /// Returns the path of the kernel that writes results.
  const TunedKernel& decoder() const { return kernel_of<DecodeArgs>(); }
  /// Returns whether results that are not also sources are to be written with streaming stores.
  bool streams_results() const { return decoder().path.streaming_stores; }

  /// Launches the kernel of `args` over `range`, once for each of `senders`. It fills in
  /// `args.run`, except for `raw`, `present` and `overflow`. A kernel is compiled for one codec, so
  /// a range that has both uncompressed and compressed tensors takes two launches.
  template <class Args>
  void launch(const char* label, PieceRange range, Args args, std::int64_t senders = 1) {
    if (range.count() == 0 || senders == 0) return;
    const auto [first, last] = locate_run(range, args.run);
    const std::int64_t exact = exact_before_[last + 1] - exact_before_[first];
    const TunedKernel& kernel = kernel_of<Args>();
    // If one thread is the fastest for one sender's pieces, each sender may still get a thread.
    const std::int64_t undivided = kernel.path.on_one_thread ? range.count() : 0;
    const Work work{.executor = kernel.executor,
                    .label = label,
                    .items = range.count() * senders,
                    .min_items_per_thread = std::max(min_pieces_per_thread, undivided)};
    const auto launch_for = [&](int codec) {
      args.run.codec = codec;
      detail::launch(work, args);
    };
    if (args.run.raw || exact > 0) launch_for(0);
    if (!args.run.raw && exact < args.run.row_count) launch_for(lossy_codec_);
  }

 private:
  /// Any other kernel, such as the range check, reads tensors as encoding does, and takes its path.
  template <class Args>
  const TunedKernel& kernel_of() const {
    if (std::is_same_v<Args, ReduceArgs>) return kernels_.back();
    return kernels_[std::is_same_v<Args, DecodeArgs> ? 1 : 0];
  }

  /// Makes `run` describe `range`, and returns the first and the last row that it touches.
  std::pair<std::size_t, std::size_t> locate_run(PieceRange range, PieceRun& run);

  std::vector<TunedKernel> kernels_;
  const Layout& layout_;
  Table<LayoutRow> rows_;
  /// For each row, the number of earlier rows that are not compressed.
  std::vector<std::int64_t> exact_before_;
  int lossy_codec_ = 0;
};

}  // namespace fusedstep::detail
