#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/optim/settings.hpp>
#include <fusedstep/reference/core/array.hpp>
#include <fusedstep/reference/reduce/norm.hpp>

namespace fusedstep::reference {

/// One tensor, or a slice of one, with all that an optimizer keeps for it. A slice with 8-bit state
/// or a trust ratio must hold whole blocks.
struct Parameter {
  Array weights;
  RuleSettings settings;
  std::optional<DataType> state_type = {};
  std::optional<DataType> copy_type = {};
  /// The position of the slice's first value in the whole tensor.
  std::int64_t offset = 0;
  std::int64_t steps = 0;
  // The first step creates those of the following arrays that apply.
  std::optional<Array> master = {};
  std::optional<Array> copy = {};
  std::vector<Array> state = {};
};

/// Holds what the update of one tensor depends on, apart from that tensor.
struct StepContext {
  std::string_view rule;
  double gradient_factor;
  std::uint64_t seed;
  /// The parameter's index in the model, which keys its stochastic rounding.
  std::int64_t tensor;
  /// Returns the norm of the whole tensor, given the norms of this parameter's blocks.
  std::function<double(const std::vector<double>&)> whole_norm = joint_norm;
};

/// Updates one parameter's weights, state and step count.
void take_step(Parameter& parameter, const Array& gradient, const StepContext& context);

}  // namespace fusedstep::reference
