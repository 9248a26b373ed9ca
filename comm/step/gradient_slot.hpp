#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <fusedstep/comm/collective.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/conversion.hpp>
#include <fusedstep/kernels/core/verdict.hpp>

// The buffers that hold one step's gradients on their way into an exchange and out of it.
namespace fusedstep::detail {

/// Tensors of one type that have the sizes and memory orders of the weights. They are allocated
/// when they are first asked for. The list of weights must outlive this object.
class TensorsLikeWeights {
 public:
  TensorsLikeWeights(Executor executor, const std::vector<Tensor>& weights, DataType type);

  const Executor& executor() const { return executor_; }
  DataType type() const { return type_; }
  const std::vector<Tensor>& tensors();
  /// Returns all tensors as one, once they have been allocated.
  Tensor flat() const { return arena_.value().flat(); }

 private:
  Executor executor_;
  const std::vector<Tensor>* weights_;
  DataType type_;
  std::optional<Arena> arena_;
  std::vector<Tensor> tensors_;
};

/// A buffer for one worker's gradients, in the exchange's type.
class WorkerGradients : public TensorsLikeWeights {
 public:
  using TensorsLikeWeights::TensorsLikeWeights;

  /// Returns the tensors from which an exchange reads the `trained` parameters' gradients. They are
  /// the caller's own, or this buffer's if the exchange does not take their type or `copies_all` is
  /// set.
  std::span<const Tensor> bind(std::span<const Tensor> gradients, const std::vector<bool>& trained,
                               bool copies_all);
  /// Makes the copies that `bind` has asked for, of the parameters from `first` up to `end`.
  void copy_in(std::size_t first, std::size_t end);

 private:
  /// The copy of one range of parameters, which is planned once.
  struct PlannedCopy {
    std::vector<Tensor> sources;
    std::optional<Conversion> conversion;
  };

  std::vector<Tensor> bound_;
  std::vector<Tensor> to_copy_;  ///< Has `Tensor()` for each gradient that needs no copy.
  /// The key is the first parameter of the range, and on a GPU also its end.
  std::map<std::pair<std::size_t, std::size_t>, PlannedCopy> copies_;
};

/// A buffer for the mean gradients, in the exchange's type.
class MeanBuffer : public TensorsLikeWeights {
 public:
  MeanBuffer(const Executor& executor, const std::vector<Tensor>& weights, DataType type);

  /// Selects the parameters that get a mean. Returns their tensors, and `Tensor()` for the others.
  std::span<const Tensor> select(const std::vector<bool>& trained);
  std::span<const Tensor> selected() const { return selected_; }
  /// Multiplies the means by `factor`, and rounds them to the types of their weights.
  void rescale_and_round(const ScaleFactor& factor);
  /// Returns the selected means in the types of their weights.
  std::span<const Tensor> gradients() const { return gradients_; }

 private:
  std::vector<Arena> arenas_;
  std::vector<Tensor> rounded_;  ///< Has `Tensor()` where the weights have the exchange's type.
  std::vector<Tensor> selected_, gradients_;
  std::optional<Conversion> rounding_;
};

/// One step's gradients, from the workers to the update.
struct GradientSlot {
  GradientSlot(const Executor& executor, const std::vector<Tensor>& weights, DataType type,
               int worker_count);

  /// Whether an exchange has ended whose outcome has not been applied.
  bool is_pending() const { return result.has_value(); }

  std::vector<WorkerGradients> workers;
  MeanBuffer means;
  /// The outcome of the exchange, from its end until the update.
  std::optional<ExchangeResult> result;
  /// The loss scale that the gradients were computed with, in the executor's memory.
  const double* loss_scale = nullptr;
};

}  // namespace fusedstep::detail
