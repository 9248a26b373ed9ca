#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fusedstep/kernels/codec/encoding.hpp>
#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

template <class Real>
struct WorkerOf {
  GradientsOf<Real> gradients;
  std::int64_t samples = 1;
};
using Worker = WorkerOf<float>;

struct ExchangeRules {
  std::string codec;
  bool mean = false, guard = false;
  Encoding encoding = {};
  bool residuals = true;
  std::vector<int> groups = {};
  Columns columns = {};
};

/// Says that the one tensor given is a part of a longer one, which starts with a block.
struct Excerpt {
  std::size_t tensor;
  std::int64_t offset, whole_size;
};

/// The collectives, with all workers in one place. One object serves one of them.
template <class Real>
class Exchange {
 public:
  using Tensor = std::vector<Real>;
  using Tensors = GradientsOf<Real>;
  using Workers = std::vector<WorkerOf<Real>>;

  explicit Exchange(ExchangeRules rules, std::optional<Excerpt> excerpt = {});

  /// The result for each tensor that some worker has a gradient for, or nothing if it is skipped.
  std::optional<Tensors> all_reduce(Workers workers) { return reduce(std::move(workers), true); }
  std::optional<Tensors> reduce_scatter(Workers workers) {
    return reduce(std::move(workers), false);
  }
  Tensors all_gather(Tensors tensors) { return copy(owner, std::move(tensors)); }
  Tensors broadcast(Tensors tensors) { return copy(0, std::move(tensors)); }
  void rescale_residuals(double factor);
  /// After this, `undo` takes back the last sum, which must not have been skipped.
  void allow_undo() { allows_undo_ = true; }
  void undo();

 private:
  /// By sender and tensor.
  using Residuals = std::map<std::pair<std::size_t, std::size_t>, Tensor>;

  static constexpr std::size_t owner = (1 << 24) - 1;

  std::optional<Tensors> reduce(Workers workers, bool encodes_again);
  /// That the guard lets through.
  Real largest_gradient() const;
  /// What an owner makes of the senders' messages for a tensor. It uses up their gradients.
  Tensor sum(Workers& workers, std::size_t tensor, std::size_t size, std::int64_t divisor);
  Tensors copy(std::size_t sender, Tensors tensors);
  /// What arrives when `sender` sends `values` for a tensor; updates the sender's residual.
  Tensor send(std::size_t sender, std::size_t tensor, Tensor values);
  Tensor through_codec(std::size_t sender, const Excerpt& place, Tensor values) const;

  ExchangeRules rules_;
  std::optional<Excerpt> excerpt_;
  std::uint64_t calls_ = 0;
  bool allows_undo_ = false;
  Residuals residuals_;
  std::optional<Residuals> earlier_residuals_;
};

}  // namespace fusedstep::reference
