#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>

namespace fusedstep::detail {

/// Keeps track of a step between `begin_step` and `step`: what the local workers have announced,
/// and which of their gradients they have handed over.
class ReadyGradients {
 public:
  /// Starts a step. Gradients that will not be sent count as ready from the start.
  void begin(std::span<const WorkerBatch> local, const std::vector<bool>& trained) {
    parameters_ = first_ready_ = trained.size();
    samples_.clear();
    awaited_.assign(local.size() * parameters_, false);
    announced_.assign(awaited_.size(), Tensor());
    for (std::size_t worker = 0; worker < local.size(); ++worker) {
      samples_.push_back(local[worker].sums.samples);
      for (std::size_t i = 0; samples_.back() > 0 && i < parameters_; ++i) {
        const Tensor& gradient = announced_[at(worker, i)] = local[worker].gradients[i];
        awaited_[at(worker, i)] = trained[i] && gradient.size() > 0;
      }
    }
  }

  std::size_t workers() const { return samples_.size(); }

  void mark(std::size_t worker, ParameterRange range) {
    for (std::size_t i = 0; i < range.count; ++i) awaited_[at(worker, range.first + i)] = false;
  }

  /// Returns the first parameter from which on the gradients of all workers are ready.
  std::size_t first_ready() {
    while (first_ready_ > 0 && !is_awaited(first_ready_ - 1)) --first_ready_;
    return first_ready_;
  }

  /// Whether these batches have the gradient tensors and the samples that were announced.
  bool matches(std::span<const WorkerBatch> local) const {
    for (std::size_t worker = 0; worker < local.size(); ++worker) {
      const auto announced = std::span(announced_).subspan(at(worker, 0), parameters_);
      if (local[worker].sums.samples != samples_[worker]) return false;
      if (samples_[worker] > 0 && !std::ranges::equal(local[worker].gradients, announced))
        return false;
    }
    return true;
  }

 private:
  std::size_t at(std::size_t worker, std::size_t parameter) const {
    return worker * parameters_ + parameter;
  }

  bool is_awaited(std::size_t parameter) const {
    for (std::size_t worker = 0; worker < workers(); ++worker) {
      if (awaited_[at(worker, parameter)]) return true;
    }
    return false;
  }

  std::size_t parameters_ = 0, first_ready_ = 0;
  std::vector<std::int64_t> samples_;
  std::vector<Tensor> announced_;
  std::vector<bool> awaited_;
};

}  // namespace fusedstep::detail
