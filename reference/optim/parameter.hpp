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

/// One tensor, or a slice of whole blocks of one, with all that an optimizer keeps for it.
struct Parameter {
  Array weights;
  RuleSettings settings;
  std::optional<DataType> state_type = {};
  std::optional<DataType> copy_type = {};
  std::int64_t offset = 0;  ///< Of the slice.
  std::int64_t steps = 0;
  // Created by the first step, where they apply:
  std::optional<Array> master = {};
  std::optional<Array> copy = {};
  std::vector<Array> state = {};
};

/// What a step of one tensor depends on beyond that tensor.
struct Surroundings {
  std::string_view rule;
  double gradient_factor;
  std::uint64_t seed;
  std::int64_t tensor;
  /// Turns the norms of a parameter's blocks into that of its whole tensor.
  std::function<double(const std::vector<double>&)> whole_norm = joint_norm;
};

void take_step(Parameter& parameter, const Array& gradient, const Surroundings& around);

}  // namespace fusedstep::reference
