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

  /// The tensors of all files, sorted by name. It has no weights.
  const Model& model() const { return model_; }
  int steps() const { return static_cast<int>(paths_.size()) / workers_; }
  int workers() const { return workers_; }

  /// Reads the files of every `stride`-th index from `first`, and refuses a value that an
  /// exchange's guard would.
  void require_in_range(int first, int stride) const;

  /// From any thread. A tensor that a file lacks is zeros.
  void read(int step, int worker, std::size_t tensor, std::int64_t offset,
            std::span<float> out) const;

 private:
  std::shared_ptr<const Model> opened(std::size_t file) const;

  std::vector<std::string> paths_;  ///< By step, then worker.
  int workers_ = 1;
  Model model_;
  mutable std::mutex mutex_;
  /// Of the files that were read last. None is held open, since there may be too many.
  mutable std::map<std::size_t, std::shared_ptr<const Model>> headers_;
  mutable std::deque<std::size_t> read_in_order_;
};

}  // namespace fusedstep::suite
