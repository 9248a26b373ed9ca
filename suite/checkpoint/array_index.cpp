#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/array_index.hpp>
#include <fusedstep/suite/checkpoint/errors.hpp>

namespace fusedstep::checkpoint {
namespace {

/// Returns whether `starts` divides the numbers from 0 to `end` among `rows` rows.
bool are_valid_starts(const std::vector<std::int64_t>& starts, std::size_t rows, std::int64_t end) {
  return starts.size() == rows + 1 && starts.front() == 0 && starts.back() == end &&
         std::ranges::is_sorted(starts);
}

bool has_size(const ArraySpec& spec, std::int64_t bytes) {
  std::int64_t product = width_of(spec.type);
  for (const std::int64_t length : spec.shape) {
    if (length < 0 || __builtin_mul_overflow(product, length, &product)) return false;
  }
  return spec.shape.size() <= ArraySpec::most_axes && product == bytes;
}

/// Returns whether the runs are of whole values, are in order, and add up to `bytes`.
bool are_valid_runs(std::span<const Extent> runs, std::int64_t width, std::int64_t bytes) {
  std::int64_t end = 0;
  for (const Extent& run : runs) {
    if (run.offset < end || run.bytes < 1 || run.bytes > bytes || run.offset % width != 0 ||
        run.bytes % width != 0 || __builtin_add_overflow(run.offset, run.bytes, &end))
      return false;
    bytes -= run.bytes;
  }
  return runs.empty() || bytes == 0;
}

}  // namespace

std::int64_t ArrayIndex::index_bytes() const {
  std::int64_t bytes = 0;
  for_each_column(*this, [&](const char* /*name*/, const auto& column) {
    bytes += std::ssize(std::as_bytes(std::span(column)));
  });
  return bytes;
}

std::size_t ArrayIndex::find(std::string_view wanted, std::size_t guess) const {
  if (guess < size() && path(guess) == wanted) return guess;
  std::size_t first = 0;
  for (std::size_t end = size(); first < end;) {
    const std::size_t middle = (first + end) / 2;
    if (path(middle) < wanted) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  return first < size() && path(first) == wanted ? first : absent;
}

std::vector<std::size_t> ArrayIndex::find_all(const ArrayIndex& other) const {
  std::vector<std::size_t> rows(other.size());
  // Both are in order, so the row after the last match is nearly always the next one.
  for (std::size_t i = 0, next = 0; i < rows.size(); ++i) {
    rows[i] = find(other.path(i), next);
    if (rows[i] != absent) next = rows[i] + 1;
  }
  return rows;
}

void ArrayIndex::reserve(std::size_t rows) {
  constexpr std::size_t usual_path_length = 64;
  for_each_column(*this, [&](const char* /*name*/, auto& column) { column.reserve(rows + 1); });
  paths_.items.reserve(rows * usual_path_length);
}

void ArrayIndex::push_back(std::string_view path, const ArraySpec& spec, std::uint64_t checksum,
                           std::span<const Extent> runs) {
  paths_.push_back(path);
  types_.push_back(spec.type);
  shapes_.push_back(spec.shape);
  column_major_.push_back(spec.column_major ? 1 : 0);
  checksums_.push_back(checksum);
  runs_.push_back(runs);
  value_starts_.push_back(value_starts_.back() + spec.bytes());
}

void ArrayIndex::require_valid() const {
  const auto is_valid = [&](const auto& lists) {
    return are_valid_starts(lists.starts, size(), std::ssize(lists.items));
  };
  if (types_.size() != size() || column_major_.size() != size() || !is_valid(paths_) ||
      !is_valid(shapes_) || !is_valid(runs_) || value_starts_.empty() ||
      !are_valid_starts(value_starts_, size(), value_starts_.back()))
    throw Damaged("the columns of its index do not fit together");

  for (std::size_t row = 0; row < size(); ++row) {
    const auto fail = [&](const char* fault) {
      throw Damaged(detail::concat(path(row).substr(0, 1000), ' ', fault));
    };
    if (row > 0 && path(row) <= path(row - 1)) fail("is listed twice or out of order");
    if (types_[row] > StateType::i64) fail("is of an unknown type");
    if (!has_size(spec(row), values(row).bytes)) fail("has a shape that does not fit its bytes");
    if (!are_valid_runs(runs(row), width_of(types_[row]), values(row).bytes))
      fail("has impossible runs");
  }
}

}  // namespace fusedstep::checkpoint
