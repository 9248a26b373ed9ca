#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/suite/models/model.hpp>

// The file that `train --save-weights` writes.
namespace fusedstep::suite {

/// A tensor with the name and the shape that it has in a file.
struct SavedTensor {
  std::string name;
  Shape shape;
  Tensor values;  ///< They are in row-major order, and are stored in their own type.
};

/// What a task saves of its model. Nothing in it may depend on the ranks, the machine or the time.
struct SavedWeights {
  std::vector<SavedTensor> tensors;
  std::map<std::string, std::string> metadata = {};
};

/// Returns the weights of a model under its own names and shapes.
/// @param model Gives the names, which are made unique as for a checkpoint.
/// @param weights One for each of its tensors.
std::vector<SavedTensor> named_tensors(const Model& model, std::span<const Tensor> weights);

/// Writes a safetensors file, and replaces any earlier one atomically. It is not collective.
/// @param path The file.
/// @param executor The one in whose memory the tensors are.
/// @param weights Its tensors must be of f32, bf16 or f16.
/// @throws std::runtime_error If the file cannot be written.
void write_weights(const std::string& path, const Executor& executor, const SavedWeights& weights);

}  // namespace fusedstep::suite
