#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/runtime/cuda_calls.hpp>
#include <fusedstep/kernels/runtime/cuda_status.hpp>

namespace fusedstep::detail {
namespace {

std::string cuda_version_text(int version) {
  return concat(version / 1000, '.', version % 1000 / 10);
}

}  // namespace

std::string cuda_driver_obstacle() {
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaSuccess && count > 0) return "";
  const std::string error = take_cuda_error(code);
  if (code == cudaSuccess || code == cudaErrorNoDevice)
    return "NVIDIA's driver shows no GPU to this process";
  // CUDA gives a missing driver the error of an old one, and the version 0.
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (code == cudaErrorStubLibrary)
    return "NVIDIA's driver is missing: the libcuda.so.1 that was found is only the toolkit's stub";
  if (code != cudaErrorInsufficientDriver) return concat("NVIDIA's driver does not start: ", error);
  if (driver == 0) return "NVIDIA's driver (libcuda.so.1) is missing";
  return concat("NVIDIA's driver is for CUDA ", cuda_version_text(driver),
                ", but this build needs one for CUDA ", cuda_version_text(CUDART_VERSION));
}

}  // namespace fusedstep::detail
