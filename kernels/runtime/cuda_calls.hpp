#pragma once

#include <stdexcept>
#include <string>

#include <cuda_runtime_api.h>

// What all callers of CUDA's runtime need.
namespace fusedstep::detail {

/// Returns the text of an error, and clears it so that the caller's next `cudaGetLastError` does
/// not report it again.
inline std::string take_cuda_error(cudaError_t code) {
  cudaGetLastError();
  return cudaGetErrorString(code);
}

/// Throws `std::runtime_error` unless a call has succeeded.
inline void check_cuda(cudaError_t code, const char* call) {
  if (code != cudaSuccess)
    throw std::runtime_error(std::string(call) + " failed: " + take_cuda_error(code));
}

/// Makes a GPU the calling thread's current one for its lifetime. It does not throw, so deleters
/// can use it. If the GPU has failed, the call that follows reports that.
class OnCudaDevice {
 public:
  explicit OnCudaDevice(int device) : device_(device), before_(device) {
    cudaGetDevice(&before_);
    if (before_ != device_) cudaSetDevice(device_);
  }
  ~OnCudaDevice() {
    if (before_ != device_) cudaSetDevice(before_);
  }
  OnCudaDevice(const OnCudaDevice&) = delete;
  OnCudaDevice& operator=(const OnCudaDevice&) = delete;

 private:
  int device_, before_;
};

/// While any stream is being captured in the global mode, CUDA forbids allocating and waiting, in
/// case the graph was meant to repeat them. This lifts that rule for the calling thread.
class RelaxedCaptureMode {
 public:
  RelaxedCaptureMode() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCaptureMode() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace fusedstep::detail
