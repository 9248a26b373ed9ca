#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/conversion.hpp>
#include <fusedstep/kernels/core/overflow_flag.hpp>

// Where a distributed optimizer keeps gradients on their way into an exchange and out of it.
namespace fusedstep::detail {

/// Tensors of one type that are shaped and ordered like the weights. They are allocated when they
/// are first asked for. The weights' list must outlive it.
class LikeWeights {
 public:
  LikeWeights(Executor executor, const std::vector<Tensor>& weights, DataType type);

  const Executor& executor() const { return executor_; }
  DataType type() const { return type_; }
  const std::vector<Tensor>& tensors();
  Tensor flat() const { return arena_.value().flat(); }

 private:
  Executor executor_;
  const std::vector<Tensor>* weights_;
  DataType type_;
  std::optional<Arena> arena_;
  std::vector<Tensor> tensors_;
};

/// For one worker's gradients.
class WorkerRoom : public LikeWeights {
 public:
  using LikeWeights::LikeWeights;

  /// The wanted gradients as an exchange can take them. Those of another type are copied here, and
  /// if `all`, so are the rest.
  std::span<const Tensor> admit(std::span<const Tensor> gradients, const std::vector<bool>& wanted,
                                bool all);

 private:
  std::vector<Tensor> admitted_, copied_, planned_;
  std::optional<Conversion> copy_;  ///< Of `planned_`.
};

/// For the means of one step.
class MeanRoom : public LikeWeights {
 public:
  MeanRoom(const Executor& executor, const std::vector<Tensor>& weights, DataType type);

  /// Chooses the tensors that have a mean, and returns where those go.
  std::span<const Tensor> choose(const std::vector<bool>& wanted);
  std::span<const Tensor> chosen() const { return chosen_; }
  /// The chosen means times `factor`, each rounded to the type of its weights.
  std::span<const Tensor> gradients(const Factor& factor);

 private:
  std::vector<Buffer> buffers_;
  std::vector<Tensor> rounded_, chosen_, gradients_;
  std::optional<Conversion> rounding_;
};

}  // namespace fusedstep::detail
