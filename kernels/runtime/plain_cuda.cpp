// Makes executors for a plain CUDA stream, and launches the kernels that nvcc has built for them.
#include <array>
#include <climits>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/wave.hpp>
#include <fusedstep/kernels/runtime/cuda_calls.hpp>
#include <fusedstep/kernels/runtime/cuda_launcher.hpp>
#include <fusedstep/kernels/runtime/cuda_probe.hpp>
#include <fusedstep/kernels/runtime/cuda_status.hpp>

namespace fusedstep {
namespace {

constexpr std::int64_t default_warps_in_block = 4;

}  // namespace

std::string detail::plain_cuda_obstacle() {
  cudaFuncAttributes attributes{};
  const cudaError_t code = cudaFuncGetAttributes(&attributes, cuda_probe_kernel());
  if (code == cudaSuccess) return "";
  const std::string error = take_cuda_error(code);
  int device = 0;
  int major = 0;
  int minor = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
  if (code != cudaErrorNoKernelImageForDevice && code != cudaErrorInvalidDeviceFunction &&
      code != cudaErrorUnsupportedPtxVersion)
    return concat("cannot load the kernels: ", error);
  return concat("is sm_", major, minor, ", and cannot run this build's kernels for ",
                FUSEDSTEP_CUDA_ARCHITECTURES, " (", error, "); build with CUDAARCHS=", major,
                minor);
}

Executor Executor::cuda(CUstream_st* stream, const Tuning& tuning) {
  if (const std::string obstacle = detail::cuda_driver_obstacle(); !obstacle.empty())
    throw std::runtime_error(obstacle);
  int device = 0;
  detail::check_cuda(cudaGetDevice(&device), "cudaGetDevice");
  if (const std::string obstacle = detail::plain_cuda_obstacle(); !obstacle.empty())
    throw std::runtime_error(detail::concat("GPU ", device, ' ', obstacle));
  return {std::make_shared<detail::CudaLauncher>(device, stream), tuning};
}

void detail::launch_on_cuda(const Work& work, const CudaKernel& kernel) {
  const DeviceLauncher& launcher = device_launcher(work.executor);
  const std::int64_t team_size = kernel.has_teams ? work.executor.tuning().team_size : 0;
  const std::int64_t warps = team_size > 0 ? team_size : default_warps_in_block;
  const bool is_block_per_item = kernel.block_threads > 0;
  const std::int64_t threads = is_block_per_item ? kernel.block_threads : warps * lanes;
  const std::int64_t blocks = is_block_per_item ? work.items : ceil_div(work.items, warps);
  if (blocks > INT_MAX)
    refuse(work.label, " has ", work.items, " items, which is more than CUDA can launch at once");
  std::int64_t items = work.items;
  std::array<void*, 2> arguments{const_cast<void*>(kernel.body), &items};
  const OnCudaDevice current(launcher.cuda_device());
  check_cuda(cudaLaunchKernel(kernel.entry, dim3(static_cast<unsigned>(blocks)),
                              dim3(static_cast<unsigned>(threads)), arguments.data(), 0,
                              launcher.cuda_stream()),
             work.label);
}

}  // namespace fusedstep
