#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>

namespace fusedstep::tune {

/// An optimizer's weights, state and rates in host memory, so that trials can leave no trace. The
/// optimizer must outlive it.
class StateCopy {
 public:
  explicit StateCopy(Optimizer& optimizer);
  /// Also its position, residuals and any mean that is due. Collective, as is `restore` then.
  explicit StateCopy(DistributedOptimizer& optimizer);

  /// The next step has the bits that it would have had when the copy was made. It can be repeated.
  void restore() const;

 private:
  struct Array {
    void* live;
    std::vector<std::byte> bytes;
  };

  void keep(const Tensor& tensor);
  void keep_inner();

  Optimizer* inner_;
  DistributedOptimizer* outer_ = nullptr;
  std::vector<Array> arrays_;
  std::vector<double> rates_;
  SavedState state_;
  Position position_;
  std::uint64_t calls_ = 0;
  std::vector<std::vector<std::byte>> due_;
};

}  // namespace fusedstep::tune
