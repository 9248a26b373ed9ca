#include <dlfcn.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/runtime/cuda_calls.hpp>
#include <fusedstep/suite/job/cuda_devices.hpp>

namespace fusedstep::suite {
namespace {

using detail::check_cuda;
using detail::take_cuda_error;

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
  if (error != cudaSuccess)
    return {.name = "unknown", .id = "", .fault = "does not answer: " + take_cuda_error(error)};
  return {.name = properties.name,
          .id = uuid_of(properties),
          .fault = mode == cudaComputeModeProhibited ? "is in the compute mode 'prohibited'" : "",
          .architecture = 10 * properties.major + properties.minor};
}

}  // namespace

std::vector<VisibleGpu> visible_gpus() {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) {
    cudaGetLastError();
    return {};
  }
  std::vector<VisibleGpu> all;
  all.reserve(count);
  for (int number = 0; number < count; ++number) all.push_back(inspect_gpu(number));
  return all;
}

bool driver_may_have_gpu() {
  // The runtime refuses an old driver before it looks for GPUs, so the driver is asked directly. It
  // stays loaded, since it may have started threads.
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* const initialize = driver != nullptr ? dlsym(driver, "cuInit") : nullptr;
  if (initialize == nullptr) return false;
  // The driver gives these two errors the same numbers as the runtime does.
  const int code = reinterpret_cast<int (*)(unsigned)>(initialize)(0);
  return code != cudaErrorNoDevice && code != cudaErrorStubLibrary;
}

std::string open_gpu(int number) {
  cudaError_t error = cudaSetDevice(number);
  if (error == cudaSuccess) error = cudaFree(nullptr);  // Before CUDA 12, this makes the context.
  return error == cudaSuccess ? "" : "does not open: " + take_cuda_error(error);
}

void close_gpu() {
  if (cudaDeviceReset() != cudaSuccess) cudaGetLastError();
}

CUstream_st* create_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate");
  return stream;
}

Gpu current_gpu() {
  int number = 0;
  cudaDeviceProp properties{};
  std::size_t free = 0;
  std::size_t total = 0;
  int driver = 0;
  check_cuda(cudaGetDevice(&number), "cudaGetDevice");
  check_cuda(cudaGetDeviceProperties(&properties, number), "cudaGetDeviceProperties");
  check_cuda(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  check_cuda(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  return {.name = properties.name,
          .id = uuid_of(properties),
          .bus = detail::concat(properties.pciDomainID, ':', properties.pciBusID, ':',
                                properties.pciDeviceID),
          .driver = driver,
          .runtime = CUDART_VERSION,
          .bytes = static_cast<std::int64_t>(total),
          .free_bytes = static_cast<std::int64_t>(free)};
}

}  // namespace fusedstep::suite
