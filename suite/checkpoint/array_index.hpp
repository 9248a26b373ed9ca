#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/core/state_dict.hpp>

namespace fusedstep::checkpoint {

/// Returns the bytes that one value takes.
inline std::int64_t width_of(StateType type) {
  constexpr std::int64_t widths[] = {4, 8, 2, 2, 1, 8};
  return widths[static_cast<int>(type)];
}

inline const char* name_of(StateType type) {
  constexpr const char* names[] = {"f32", "f64", "bf16", "f16", "u8", "i64"};
  return names[static_cast<int>(type)];
}

/// A range of consecutive bytes.
struct Extent {
  std::int64_t offset = 0, bytes = 0;

  std::int64_t end() const { return offset + bytes; }
};

/// The type and shape with which an array is stored. It does not own the shape.
struct ArraySpec {
  static constexpr std::size_t most_axes = 32;  ///< This is HDF5's limit.

  StateType type = StateType::f32;
  std::span<const std::int64_t> shape = {};  ///< In the order of memory: the last axis is fastest.
  bool column_major = false;                 ///< Whether `shape` is the tensor's shape reversed.

  std::int64_t bytes() const {
    std::int64_t all = width_of(type);
    for (const std::int64_t length : shape) all *= length;
    return all;
  }
  bool operator==(const ArraySpec& other) const {
    return type == other.type && column_major == other.column_major &&
           std::ranges::equal(shape, other.shape);
  }
};

/// A table with one row for each array, in the order of the arrays' paths. It is kept as a few flat
/// columns, so a row costs no allocation, and a packed file stores the columns as they are.
///
/// What an accessor returns is valid until the next `push_back`.
class ArrayIndex {
 public:
  /// What `find` returns for a path that has no row.
  static constexpr std::size_t absent = SIZE_MAX;

  std::size_t size() const { return checksums_.size(); }
  std::string_view path(std::size_t row) const {
    const std::span<const char> text = paths_[row];
    return {text.data(), text.size()};
  }
  ArraySpec spec(std::size_t row) const {
    return {.type = types_[row], .shape = shapes_[row], .column_major = column_major_[row] != 0};
  }
  std::uint64_t checksum(std::size_t row) const { return checksums_[row]; }
  /// Returns the ranges of the array that a file holds end to end, or none if it holds all.
  std::span<const Extent> runs(std::size_t row) const { return runs_[row]; }
  /// Returns where a row's values lie if those of all rows are laid end to end.
  Extent values(std::size_t row) const {
    return {.offset = value_starts_[row], .bytes = value_starts_[row + 1] - value_starts_[row]};
  }
  std::int64_t total_value_bytes() const { return value_starts_.back(); }
  /// Returns the size of the columns themselves.
  std::int64_t index_bytes() const;

  /// Returns the row of a path, or `absent`. It tries the row `guess` first, and then bisects.
  std::size_t find(std::string_view wanted, std::size_t guess = 0) const;
  /// Returns, for each row of `other`, the row with the same path in this index, or `absent`.
  std::vector<std::size_t> find_all(const ArrayIndex& other) const;

  /// Makes room for about so many rows.
  void reserve(std::size_t rows);
  /// Appends a row, whose path must sort after all others.
  void push_back(std::string_view path, const ArraySpec& spec, std::uint64_t checksum = 0,
                 std::span<const Extent> runs = {});

  /// Calls `visit(name, column)` for each column, which is a `std::vector`. `index` may be const.
  template <class Index, class Visit>
  static void for_each_column(Index& index, const Visit& visit) {
    visit("paths", index.paths_.items);
    visit("path_starts", index.paths_.starts);
    visit("types", index.types_);
    visit("shapes", index.shapes_.items);
    visit("shape_starts", index.shapes_.starts);
    visit("column_major", index.column_major_);
    visit("checksums", index.checksums_);
    visit("runs", index.runs_.items);
    visit("run_starts", index.runs_.starts);
    visit("value_starts", index.value_starts_);
  }

  /// Throws `Damaged` unless the columns describe possible arrays, in order. After filling the
  /// columns from a file, call this before any accessor.
  void require_valid() const;

 private:
  /// A column with a list in each row. Row i has the items from `starts[i]` to `starts[i + 1]`.
  template <class Item>
  struct ListColumn {
    std::vector<Item> items = {};
    std::vector<std::int64_t> starts = {0};

    std::span<const Item> operator[](std::size_t row) const {
      return {items.data() + starts[row], items.data() + starts[row + 1]};
    }
    void push_back(std::span<const Item> list) {
      items.insert(items.end(), list.begin(), list.end());
      starts.push_back(std::ssize(items));
    }
  };

  ListColumn<char> paths_;
  std::vector<StateType> types_;
  ListColumn<std::int64_t> shapes_;
  std::vector<std::uint8_t> column_major_;
  std::vector<std::uint64_t> checksums_;
  ListColumn<Extent> runs_;
  std::vector<std::int64_t> value_starts_ = {0};
};

}  // namespace fusedstep::checkpoint
