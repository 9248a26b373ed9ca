#pragma once

#include <functional>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/state_dict.hpp>

namespace fusedstep::test {

/// A CUDA graph, or its likeness on the emulated GPU. It is captured as a user would, in the global
/// mode, in which CUDA refuses the most.
class Graph {
 public:
  /// Captures what `work` enqueues on the stream of `gpu`. It throws if that spoils the capture.
  Graph(const Executor& gpu, const std::function<void()>& work);

  /// Enqueues the graph on the same stream.
  void replay() const { launch_(); }
  bool empty() const { return is_empty_; }

 private:
  void capture_emulated(const std::function<void()>& work);
  void capture_on_cuda(const Executor& gpu, const std::function<void()>& work);

  std::function<void()> launch_;
  bool is_empty_ = true;
};

/// Returns the message of the `std::logic_error` that `work` throws during a capture. It returns
/// another text if `work` throws none, or has enqueued something before.
std::string capture_refusal_of(const Executor& gpu, const std::function<void()>& work);

/// Returns a line for each entry of a state, with its name and a checksum of its bytes.
std::vector<std::string> checksums_of(const StateDict& state);

}  // namespace fusedstep::test
