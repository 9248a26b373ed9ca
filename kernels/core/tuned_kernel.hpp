#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <fusedstep/kernels/core/choices.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {

/// One of the ways to run a kernel, which all give the same bits.
struct KernelPath {
  std::int32_t prefetch_bytes = 0;
  Backend backend = Backend::portable;
  bool on_one_thread = false;
  bool streaming_stores = false;
};

/// Says how a plan launches one of its kernels. An `Autotuner` makes it.
struct TunedKernel {
  /// The kernel's name in `Choices`, such as "decode".
  std::string name;
  /// The plan's executor, with the back end of `path`.
  Executor executor;
  KernelPath path;
  /// Whether the kernel uses the path's `prefetch_bytes`, and its `streaming_stores`.
  bool prefetches, overwrites;
  /// A hash of all that the path depends on: the kernel, its size, the settings and the processor.
  /// It is 0 if the kernel has no choice.
  std::uint64_t conditions = 0;

  /// Takes another path, which was chosen under the same conditions.
  void follow(const KernelPath& other);

  /// Returns `work` as it is launched on this path.
  Work applied_to(const Work& work) const {
    return {.executor = executor,
            .label = work.label,
            .items = work.items,
            .cost_before = work.cost_before,
            .min_items_per_thread = path.on_one_thread ? work.items : work.min_items_per_thread};
  }
};

/// Describes the paths of some kernels. Those on a GPU have no choice, and are left out.
Choices choices_of(std::span<const TunedKernel> kernels);

}  // namespace fusedstep::detail
