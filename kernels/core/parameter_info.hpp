#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusedstep {

/// Describes one parameter of a model, or a slice of consecutive values of one. Optimizers, codecs
/// and checkpoints all take it, so a value gets the same random rounding wherever it is processed.
struct ParameterInfo {
  /// The parameter's position in the whole model, counted from 0.
  std::int64_t index = 0;
  /// The name under which checkpoints store it, such as "fc1.weight".
  std::string name = {};
  /// The shape of the whole tensor.
  std::vector<std::int64_t> shape = {};
  /// The position of the slice's first value in the whole tensor.
  std::int64_t offset = 0;
  /// The number of values in the slice.
  std::int64_t size = 0;

  bool operator==(const ParameterInfo& other) const = default;
};

}  // namespace fusedstep
