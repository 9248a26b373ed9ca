#include <algorithm>
#include <utility>

#include <fusedstep/kernels/codec/layout.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {
namespace {

/// Returns the number of values that a codec is given at once. `column` is 0 if there is none.
int block_length(const CodecInfo& codec, const Encoding& encoding, std::int64_t column) {
  if (!codec.has_block_length) return default_piece_length;

  if (column > 0) return static_cast<int>(column);
  return encoding.block > 0 ? static_cast<int>(encoding.block) : codec.block;
}

/// Returns the bytes of an encoded block of `count` values.
int wire_bytes(const CodecInfo& codec, DataType wire_type, int count) {
  if (!codec.lossy && is_16_bit(wire_type)) return 2 * count;
  return wire_type == DataType::f64 ? codec.wire_bytes_f64(count) : codec.wire_bytes(count);
}

}  // namespace

Layout::Layout(const ParameterList& parameters, const CodecInfo& codec, const Encoding& encoding,
               const Columns& columns, DataType type, std::span<const std::size_t> order)
    : wire_type_(type), value_bytes_(byte_size(compute_type(type), 1)) {
  parameters.validate();
  require_valid_encoding(codec, encoding, columns);
  if (type == DataType::int8) refuse("a codec takes f32, f64, bf16 or f16 values, not int8");
  if (!columns.empty() && columns.size() != parameters.size()) {
    refuse("there are ", columns.size(), " column lengths for ", parameters.size(), " tensors");
  }

  rows_.reserve(parameters.size() + 1);
  LayoutRow next{};
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::size_t tensor = order.empty() ? i : order[i];
    const ParameterInfo& slice = parameters[tensor];
    const CodecInfo& used =
        slice.whole_size() < encoding.exact_below ? codec_table().front() : codec;
    const std::int64_t column = columns.empty() ? 0 : columns[tensor];
    LayoutRow& row = rows_.emplace_back(next);
    row.size = slice.size;
    row.offset = slice.offset;
    row.index = static_cast<std::uint32_t>(slice.index);
    row.tensor = static_cast<std::int32_t>(tensor);
    row.codec = used.index;
    row.block = block_length(used, encoding, column);
    row.block_wire = wire_bytes(used, type, row.block);
    row.blocks_in_piece = std::max(1, default_piece_length / row.block);
    if (!used.is_elementwise && !slice.is_whole()) {
      require_whole_blocks(
          slice, used.has_block_length ? row.block : used.block,
          concat(column > 0 ? "a column" : "a block", " of the codec ", used.name));
    }

    // The last block may be short, and the next tensor starts at a multiple of a value's size.
    const auto rest = static_cast<int>(row.size % row.block);
    const std::int64_t wire =
        row.size / row.block * row.block_wire + (rest > 0 ? wire_bytes(used, type, rest) : 0);
    next.first_piece += ceil_div(row.size, row.piece_length());
    next.start.value += Arena::padded(row.size, compute_type(type));
    next.start.wire += ceil_div(wire, value_bytes_) * value_bytes_;
  }
  rows_.push_back(next);
}

std::size_t Layout::row_of(std::int64_t piece) const {
  return std::ranges::upper_bound(rows_, piece, {}, &LayoutRow::first_piece) - rows_.begin() - 1;
}

LayoutOffset Layout::extent(PieceRange range) const {
  const LayoutOffset begin = place(range.begin);
  const LayoutOffset end = place(range.end);
  return {end.value - begin.value, end.wire - begin.wire};
}

std::int64_t Layout::piece_at(std::int64_t value) const {
  const auto after = std::ranges::upper_bound(rows_, value, {},
                                              [](const LayoutRow& row) { return row.start.value; });
  if (after == rows_.end()) return all().end;
  const LayoutRow& row = after[-1];
  return row.first_piece + std::min(value - row.start.value, row.size - 1) / row.piece_length();
}

StageLauncher::StageLauncher(const Layout& layout, std::vector<TunedKernel> kernels)
    : kernels_(std::move(kernels)),
      layout_(layout),
      rows_(kernels_.front().executor, "fusedstep::layout", layout.rows()),
      exact_before_{0} {
  for (const LayoutRow& row : layout.rows()) {
    exact_before_.push_back(exact_before_.back() + (row.codec == 0 ? 1 : 0));
    lossy_codec_ = std::max(lossy_codec_, row.codec);
  }
}

std::pair<std::size_t, std::size_t> StageLauncher::locate_run(PieceRange range, PieceRun& run) {
  const std::size_t first = layout_.row_of(range.begin);
  const std::size_t last = layout_.row_of(range.end - 1);
  run.rows = rows_.resident() + first;
  run.row_count = static_cast<std::int64_t>(last - first + 1);
  run.first_piece = range.begin;
  run.count = range.count();
  run.start = rows_[first].place_of(range.begin);
  run.type = layout_.type();
  run.wire_type = layout_.wire_type();
  return {first, last};
}

}  // namespace fusedstep::detail
