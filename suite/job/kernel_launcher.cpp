#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/job/kernel_launcher.hpp>

namespace fusedstep::suite {

std::string_view to_string(KernelLauncher launcher) {
  return launcher == KernelLauncher::kokkos ? "kokkos" : "plain";
}

BuiltLaunchers BuiltLaunchers::of_this_build() {
  const auto kokkos_has = [](std::string_view backend) {
    return build::kokkos_backends.find(backend) != std::string_view::npos;
  };
  return {.kokkos = !build::kokkos_backends.empty(),
          .kokkos_gpu = kokkos_has("CUDA") || kokkos_has("HIP") || kokkos_has("SYCL"),
          .kokkos_cuda = kokkos_has("CUDA"),
          .plain_cuda = !build::cuda_architectures.empty()};
}

std::optional<KernelLauncher> BuiltLaunchers::parse(std::string_view name) const {
  if (name == "auto") return std::nullopt;
  if (name == "plain") return KernelLauncher::plain;
  if (name != "kokkos")
    results::bad_input("unknown kernel launcher '{}'; choose from auto, kokkos, plain", name);
  if (!kokkos)
    results::bad_input("--kernel-launcher kokkos: this build was made with FUSEDSTEP_KOKKOS=OFF");
  return KernelLauncher::kokkos;
}

KernelLauncher BuiltLaunchers::for_cpu(std::optional<KernelLauncher> asked) const {
  return asked.value_or(kokkos ? KernelLauncher::kokkos : KernelLauncher::plain);
}

std::optional<KernelLauncher> BuiltLaunchers::for_gpu(std::optional<KernelLauncher> asked) const {
  if (kokkos_gpu && asked != KernelLauncher::plain) return KernelLauncher::kokkos;
  if (plain_cuda && asked != KernelLauncher::kokkos) return KernelLauncher::plain;
  return std::nullopt;
}

std::string BuiltLaunchers::explain_no_gpu_launcher(std::optional<KernelLauncher> asked) const {
  if (asked == KernelLauncher::kokkos && plain_cuda)
    return "this build's Kokkos has no GPU back end; leave out --kernel-launcher kokkos";
  if (asked == KernelLauncher::plain && kokkos_gpu)
    return "this build has no plain CUDA launcher; leave out --kernel-launcher plain";
  return "this build has no CUDA; build with nvcc on PATH (see docs/gpus.md)";
}

}  // namespace fusedstep::suite
