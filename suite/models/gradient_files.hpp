#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// A folder of real gradients: a safetensors file for each step and worker.
class GradientFiles {
 public:
  /// Checks the names and headers of all files. Throws `std::invalid_argument` for a bad one.
  explicit GradientFiles(const std::string& folder);

  /// Returns the tensors of all files, sorted by name, as a model without weights.
  const Model& model() const { return model_; }
  int steps() const { return static_cast<int>(paths_.size()) / workers_; }
  int workers() const { return workers_; }

  /// Reads every `stride`-th file from `first` on, and refuses a value for which an exchange's
  /// guard would skip the step.
  void require_in_range(int first, int stride) const;

  /// Reads values of a gradient, and may be called from any thread. A tensor that a file lacks
  /// reads as zeros.
  void read(int step, int worker, std::size_t tensor, std::int64_t offset,
            std::span<float> out) const;

 private:
  std::shared_ptr<const Model> header_of(std::size_t file) const;

  std::vector<std::string> paths_;  ///< They are sorted by step, and then by worker.
  int workers_ = 1;
  Model model_;
  mutable std::mutex mutex_;
  /// A cache of the headers that were read last. No file is held open, since there may be too many.
  mutable std::map<std::size_t, std::shared_ptr<const Model>> headers_;
  mutable std::deque<std::size_t> cache_order_;
};

}  // namespace fusedstep::suite
