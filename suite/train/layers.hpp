#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// Reads widths such as "784-512-10", with dashes, commas or x between the numbers.
std::vector<std::int64_t> parse_widths(const std::string& text);

/// Returns the tensors fc1.weight, fc1.bias and so on. As in PyTorch's `nn.Linear`, their initial
/// weights are uniform within 1 / sqrt(inputs) of zero.
Model perceptron_model(const std::vector<std::int64_t>& widths, std::uint64_t seed);

/// Returns the type of each tensor: `narrow`, except in the layers that `kept` lists by name, by
/// number from 0, or as first, last, all or none. A layer is a run of tensors whose names agree up
/// to their last dot.
std::vector<DataType> tensor_types(const Model& model, DataType narrow, const std::string& kept);

}  // namespace fusedstep::suite
