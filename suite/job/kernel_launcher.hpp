#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fusedstep::suite {

/// The runtime that launches a rank's kernels. A plain launcher is OpenMP's threads on a CPU, and a
/// CUDA stream on a GPU.
enum class KernelLauncher : std::uint8_t { kokkos, plain };

std::string_view to_string(KernelLauncher launcher);

/// The launchers that a build has. Every build has the plain one for a CPU.
struct BuiltLaunchers {
  bool kokkos = false;
  bool kokkos_gpu = false;   ///< Whether Kokkos has CUDA, HIP or SYCL.
  bool kokkos_cuda = false;  ///< Whether Kokkos has CUDA, and so cannot start without a GPU.
  bool plain_cuda = false;

  static BuiltLaunchers of_this_build();

  /// Returns what `--kernel-launcher name` asks for, which is nothing for "auto".
  /// @throws std::invalid_argument for an unknown name, or for "kokkos" in a build without it.
  std::optional<KernelLauncher> parse(std::string_view name) const;

  /// Returns the launcher for a CPU. By default it is Kokkos, if the build has that.
  KernelLauncher for_cpu(std::optional<KernelLauncher> asked) const;
  /// Returns the launcher for a GPU, or nothing if the build lacks it. By default it is Kokkos if
  /// that has a GPU back end, and otherwise the plain one.
  std::optional<KernelLauncher> for_gpu(std::optional<KernelLauncher> asked) const;
  /// Says what the build lacks if `for_gpu` returns nothing, and how to get it.
  std::string explain_no_gpu_launcher(std::optional<KernelLauncher> asked) const;
};

}  // namespace fusedstep::suite
