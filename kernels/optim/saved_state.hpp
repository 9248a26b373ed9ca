#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// A copy in host memory of one array of an optimizer's state.
struct SavedArray {
  std::size_t tensor;            ///< The position of its parameter in the optimizer.
  std::string name;              ///< "master", or the rule's name for the array, such as "exp_avg".
  DataType type;                 ///< The type in which the optimizer stores the array.
  std::int64_t size;             ///< The number of values.
  std::vector<std::byte> bytes;  ///< The values, as the optimizer stores them.
  Order order = Order::row_major;  ///< The layout of the parameter.

  /// Returns whether all members equal those of `other`.
  bool operator==(const SavedArray& other) const = default;
};

/// What an optimizer's steps have changed, apart from the weights. Settings are not part of it.
struct SavedState {
  std::string rule;                          ///< The rule's name, such as "adamw".
  std::vector<std::int64_t> step_counts;     ///< How many steps each parameter has taken.
  std::vector<SavedArray> arrays = {};       ///< The masters and the rule's arrays.
  std::optional<double> dynamic_scale = {};  ///< The loss scale, if it is dynamic.
  std::int64_t good_steps = 0;               ///< The steps since that scale last changed.

  /// Returns whether all members equal those of `other`.
  bool operator==(const SavedState& other) const = default;
};

/// Writes a state in the format fusedstep-optimizer/1.
/// @param stream A binary stream, which is flushed.
/// @param state What `Optimizer::save` returned.
/// @throws std::runtime_error If the stream fails.
void write_state(std::ostream& stream, const SavedState& state);

/// Reads one state that `write_state` wrote, and no byte beyond it.
/// @param stream A binary stream.
/// @return The state, for `Optimizer::load`.
/// @throws std::invalid_argument If the stream is of another format, cut short or damaged.
SavedState read_state(std::istream& stream);

}  // namespace fusedstep
