#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fusedstep/kernels/codec/encoding.hpp>
#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

/// What one worker gives to a sum.
template <class Real>
struct WorkerOf {
  GradientsOf<Real> gradients;
  std::int64_t samples = 1;
};
using Worker = WorkerOf<float>;

/// The options of a collective that change its result, with the meanings of `AllReduceOptions`.
struct ExchangeSettings {
  std::string codec;
  bool mean = false, guard = false;
  Encoding encoding = {};
  bool residuals = true;
  std::vector<int> groups = {};
  Columns columns = {};
  /// The type to which each tensor's result is rounded. By default none is rounded.
  std::vector<DataType> result_types = {};
};

/// Says that the only tensor of an exchange is a slice of a longer one, so that a large model can
/// be checked in parts. The slice must start at a block.
struct TensorSlice {
  std::size_t tensor;
  std::int64_t offset, whole_size;
};

/// The reference for the collectives, with all workers in one process. An object keeps the
/// residuals of one collective, so it must always be called for the same operation.
template <class Real>
class Exchange {
 public:
  using Tensor = std::vector<Real>;
  using Tensors = GradientsOf<Real>;
  using Workers = std::vector<WorkerOf<Real>>;

  explicit Exchange(ExchangeSettings settings, std::optional<TensorSlice> slice = {});

  /// Returns the result of each tensor for which some worker has a gradient, or nothing if the call
  /// is skipped.
  std::optional<Tensors> all_reduce(Workers workers) { return reduce(std::move(workers), true); }
  std::optional<Tensors> reduce_scatter(Workers workers) {
    return reduce(std::move(workers), false);
  }
  Tensors all_gather(Tensors tensors) { return copy(owner, std::move(tensors)); }
  Tensors broadcast(Tensors tensors) { return copy(0, std::move(tensors)); }
  void rescale_residuals(double factor);
  /// Lets `undo` take back the last sum, which must not have been skipped.
  void allow_undo() { allows_undo_ = true; }
  void undo();

 private:
  /// The residuals, by sender and tensor.
  using Residuals = std::map<std::pair<std::size_t, std::size_t>, Tensor>;

  /// The sender's number under which a sum is encoded again.
  static constexpr std::size_t owner = (1 << 24) - 1;

  std::optional<Tensors> reduce(Workers workers, bool encodes_again);
  /// Returns whether gradients that the guard lets through can have a result that is not finite.
  bool results_can_overflow() const;
  /// Returns the largest magnitude that the guard lets through.
  Real largest_gradient() const;
  /// Returns the sum of all senders' messages for a tensor, over `divisor`. It moves the gradients
  /// out of `workers`.
  Tensor sum(Workers& workers, std::size_t tensor, std::size_t size, std::int64_t divisor);
  Tensors copy(std::size_t sender, Tensors tensors);
  Tensor rounded(std::size_t tensor, Tensor result) const;
  /// Returns what arrives when `sender` sends `values` for a tensor, and updates the sender's
  /// residual.
  Tensor send(std::size_t sender, std::size_t tensor, Tensor values);
  Tensor encode_and_decode(std::size_t sender, const TensorSlice& place, Tensor values) const;

  ExchangeSettings settings_;
  std::optional<TensorSlice> slice_;
  std::uint64_t calls_ = 0;
  bool allows_undo_ = false;
  Residuals residuals_;
  std::optional<Residuals> earlier_residuals_;
};

}  // namespace fusedstep::reference
