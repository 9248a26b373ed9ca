// The functions of runtime.hpp that call CUDA.
#include <algorithm>
#include <stdexcept>

#include <Kokkos_Core.hpp>

#include <fusedstep/suite/job/runtime.hpp>

namespace fusedstep::suite {

bool has_gpu_backend() {
  return !std::is_same_v<Kokkos::DefaultExecutionSpace, Kokkos::DefaultHostExecutionSpace>;
}

#ifdef KOKKOS_ENABLE_CUDA
namespace {

/// Returns a GPU's UUID in hexadecimal. Unlike a PCI address, it differs between MIG slices.
std::string uuid_of(const cudaDeviceProp& properties) {
  std::string id;
  for (const char byte : properties.uuid.bytes) {
    for (const int shift : {4, 0}) id += "0123456789abcdef"[byte >> shift & 15];
  }
  return id;
}

VisibleGpu inspect_gpu(int number) {
  cudaDeviceProp properties{};
  int mode = cudaComputeModeDefault;
  cudaError_t error = cudaGetDeviceProperties(&properties, number);
  if (error == cudaSuccess) error = cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, number);
  if (error != cudaSuccess) {
    cudaGetLastError();
    return {"unknown", "", std::string("does not answer: ") + cudaGetErrorString(error)};
  }
  VisibleGpu gpu{properties.name, uuid_of(properties)};
  if (mode == cudaComputeModeProhibited) gpu.fault = "is in the compute mode 'prohibited'";
#ifdef __CUDA_ARCH_LIST__
  const int built_for = std::min({__CUDA_ARCH_LIST__}) / 10;
  if (const int has = 10 * properties.major + properties.minor; has < built_for) {
    gpu.fault =
        "is sm_" + std::to_string(has) + ", but this build is for sm_" + std::to_string(built_for);
  }
#endif
  return gpu;
}

}  // namespace

bool needs_cuda_gpu() { return true; }

std::vector<VisibleGpu> visible_gpus() {
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(error));
  std::vector<VisibleGpu> all;
  for (int number = 0; number < count; ++number) all.push_back(inspect_gpu(number));
  return all;
}

std::string open_gpu(int number) {
  cudaError_t error = cudaSetDevice(number);
  if (error == cudaSuccess) error = cudaFree(nullptr);  // Before CUDA 12, this makes the context.
  if (error == cudaSuccess) return "";
  cudaGetLastError();
  return std::string("does not open: ") + cudaGetErrorString(error);
}

std::optional<Gpu> current_gpu() {
  const Kokkos::Cuda space;
  const cudaDeviceProp& properties = space.cuda_device_prop();
  std::size_t free = 0;
  std::size_t total = 0;
  int driver = 0;
  if (cudaMemGetInfo(&free, &total) != cudaSuccess ||
      cudaDriverGetVersion(&driver) != cudaSuccess) {
    throw std::runtime_error(std::string("the GPU does not answer: ") +
                             cudaGetErrorString(cudaGetLastError()));
  }
  const std::string bus = std::to_string(properties.pciDomainID) + ':' +
                          std::to_string(properties.pciBusID) + ':' +
                          std::to_string(properties.pciDeviceID);
  return Gpu{.name = properties.name,
             .id = uuid_of(properties),
             .bus = bus,
             .driver = driver,
             .runtime = CUDART_VERSION,
             .bytes = static_cast<std::int64_t>(total),
             .free_bytes = static_cast<std::int64_t>(free)};
}
#else
bool needs_cuda_gpu() { return false; }

std::vector<VisibleGpu> visible_gpus() { return {}; }

std::string open_gpu(int /*number*/) { return "is not CUDA's"; }

std::optional<Gpu> current_gpu() { return std::nullopt; }
#endif

}  // namespace fusedstep::suite
