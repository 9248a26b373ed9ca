#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>
#include <fusedstep/kernels/core/table.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {

struct PieceRange {
  std::int64_t begin = 0, end = 0;

  std::int64_t count() const { return end - begin; }
};

/// How a list of tensors is cut into pieces, and where each lies in a residual and on the wire.
class Layout {
 public:
  /// `order` lists the tensors as they are laid end to end. If it is empty, they keep theirs.
  Layout(const ParameterList& parameters, const CodecInfo& codec, const Encoding& encoding,
         const Columns& columns, DataType type, std::span<const std::size_t> order = {});

  /// In that order, with one more for the end.
  const std::vector<LayoutRow>& rows() const { return rows_; }
  DataType type() const { return type_; }
  std::int64_t value_bytes() const { return value_bytes_; }
  PieceRange all() const { return {0, rows_.back().first_piece}; }

  /// The row that holds a piece, or the last for the end.
  std::size_t row_of(std::int64_t piece) const;
  Place place(std::int64_t piece) const { return rows_[row_of(piece)].place_of(piece); }
  /// The values and bytes that some pieces take up.
  Place extent(PieceRange range) const;
  /// The last piece that starts at or before a place in a residual, or the end.
  std::int64_t piece_at(std::int64_t value) const;

 private:
  DataType type_;
  std::int64_t value_bytes_;
  std::vector<LayoutRow> rows_;
};

/// Launches the kernels of stages.hpp over ranges of a layout, which must outlive it.
class StageLauncher {
 public:
  StageLauncher(const Executor& executor, const Layout& layout);

  /// Fills in `args.run`, but for its `raw`, `present` and `overflow`. Each of `senders` has the
  /// whole range.
  template <class Args>
  void launch(const char* label, PieceRange range, Args args, std::int64_t senders = 1) {
    if (range.count() == 0 || senders == 0) return;
    const auto [first, last] = place_run(range, args.run);
    const std::int64_t exact = exact_before_[last + 1] - exact_before_[first];
    const Work work{executor_, label, range.count() * senders, nullptr, least_share};
    const auto launch_for = [&](int codec) {
      args.run.codec = codec;
      if (args.run.type == DataType::f64 && executor_.on_host()) return run(Portable{}, work, args);
      detail::launch(work, args);
    };
    if (args.run.raw || exact > 0) launch_for(0);
    if (!args.run.raw && exact < args.run.row_count) launch_for(lossy_codec_);
  }

 private:
  static constexpr std::int64_t least_share = 16;

  /// Returns the first and the last row.
  std::pair<std::size_t, std::size_t> place_run(PieceRange range, PieceRun& run);

  Executor executor_;
  const Layout& layout_;
  Table<LayoutRow> rows_;
  std::vector<std::int64_t> exact_before_;  ///< By row: how many of the earlier ones are exact.
  int lossy_codec_ = 0;
};

}  // namespace fusedstep::detail
