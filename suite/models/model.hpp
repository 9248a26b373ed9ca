#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/parameter_info.hpp>
#include <fusedstep/results/json_node.hpp>

namespace fusedstep::suite {

using Shape = std::vector<std::int64_t>;

struct ModelTensor {
  std::string name;
  Shape shape;
};

/// The tensors that a case works on.
struct Model {
  static constexpr std::int64_t max_tensors = 1'000'000;
  static constexpr std::size_t max_axes = 32;
  static constexpr std::int64_t max_values = std::int64_t{1} << 44;

  std::vector<ModelTensor> tensors;
  /// Reads a tensor's weights from an offset on, and may be called from any thread. The function is
  /// empty if the model has only shapes.
  std::function<void(std::size_t tensor, std::int64_t offset, std::span<float> out)> read_weights =
      {};
  /// What the user should know about how a file was read.
  std::string note = {};
  /// Returns a digest of the contents of the model's files, or an empty text for a generated model.
  /// The first call reads every value.
  std::function<std::string()> digest = [] { return std::string(); };

  /// Returns each tensor's descriptor. Names are made unique, as optimizers and checkpoints need:
  /// a repeated one gets its tensor's position, as in "weight#3".
  std::vector<ParameterInfo> parameters() const;
  std::vector<std::int64_t> sizes() const;
  std::int64_t values() const;
  /// Returns a digest of the tensors' sizes.
  std::string shapes_digest() const;
};

/// Takes a preset's name, COUNTxSIZE, or a path for `read_model_files`.
Model load_model(const std::string& text);

/// Returns whether `load_model` takes the text for a path.
bool is_model_path(const std::string& text);

/// Returns one spelling for each preset and COUNTxSIZE. A path is left as it is.
std::string canonical_model_name(const std::string& text);

/// Reads a list of dimensions, whose product is at most `Model::max_values`.
Shape read_shape(const results::Node& node);
std::int64_t size_of(const Shape& shape);

}  // namespace fusedstep::suite
