#pragma once

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/device.hpp>

namespace fusedstep::detail {

/// Keeps the loss scales of the last two exchanges in the executor's memory, so that kernels can
/// read them without the host waiting. A scale stays at its address until two more have been added,
/// or once a step has been captured in a graph, until the next is.
class ScaleHistory {
 public:
  ScaleHistory(const Executor& executor, const double* first)
      : executor_(executor), scales_(executor, "fusedstep::loss_scales", 3 * sizeof(double)) {
    add(first);
  }

  const double* latest() const { return scales_.as<double>() + latest_; }
  const double* earlier() const { return scales_.as<double>() + (1 - latest_); }

  /// Adds the scale at `scale`, which is an address in the executor's memory.
  void add(const double* scale) {
    // A graph keeps the addresses with which it was captured, so from then on the values move.
    was_captured_ = was_captured_ || is_capturing(executor_);
    if (was_captured_) {
      copy_in_order(executor_, scales_.as<double>() + (1 - latest_), latest(), sizeof(double));
    } else {
      latest_ = 1 - latest_;
    }
    copy_in_order(executor_, scales_.as<double>() + latest_, scale, sizeof(double));
  }

  /// Sets a copy of the scale at `scale` aside for a later `add`, and returns its address.
  const double* set_aside(const double* scale) {
    copy_in_order(executor_, scales_.as<double>() + 2, scale, sizeof(double));
    return scales_.as<double>() + 2;
  }

  /// Returns the latest scale. It waits for the device.
  double read_latest() const {
    double scale = 0;
    executor_.download(&scale, latest(), sizeof(scale));
    return scale;
  }
  void set_latest(double scale) {
    executor_.upload(scales_.as<double>() + latest_, &scale, sizeof(scale));
  }

 private:
  Executor executor_;
  Buffer scales_;
  int latest_ = 0;
  bool was_captured_ = false;
};

}  // namespace fusedstep::detail
