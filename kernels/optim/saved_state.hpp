#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// A `StateArray` in host memory, in its own type.
struct SavedArray {
  std::size_t tensor;
  std::string name;
  DataType type;
  std::int64_t size;
  std::vector<std::byte> bytes;
  Order order = Order::row_major;

  bool operator==(const SavedArray& other) const = default;
};

/// What an optimizer's steps have changed, apart from the weights. Settings are not part of it.
struct SavedState {
  std::string rule;
  std::vector<std::int64_t> step_counts;
  std::vector<SavedArray> arrays = {};
  std::optional<double> dynamic_scale = {};
  std::int64_t good_steps = 0;  ///< Since that scale last changed.

  bool operator==(const SavedState& other) const = default;
};

/// Writes the format fusedstep-optimizer/1 to a binary stream, and flushes it.
/// Throws `std::runtime_error` if the stream fails.
void write_state(std::ostream& stream, const SavedState& state);

/// Reads one such state, and no further. Throws `std::invalid_argument` if it is of another format,
/// cut short or damaged.
SavedState read_state(std::istream& stream);

}  // namespace fusedstep
