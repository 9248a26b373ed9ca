#include <map>
#include <mutex>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/upload_ring.hpp>
#include <fusedstep/kernels/runtime/cuda_calls.hpp>
#include <fusedstep/kernels/runtime/cuda_launcher.hpp>

namespace fusedstep::detail {
namespace {

class CudaEvent final : public StreamEvent {
 public:
  explicit CudaEvent(int device) : device_(device) {
    const OnCudaDevice current(device);
    check_cuda(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "cudaEventCreate");
  }
  ~CudaEvent() override { cudaEventDestroy(event_); }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;

  void record(DeviceLauncher& stream) override {
    const OnCudaDevice current(stream.cuda_device());
    check_cuda(cudaEventRecord(event_, stream.cuda_stream()), "cudaEventRecord");
  }

  /// No event is recorded during a capture, so the wait is harmless to one on another stream.
  void wait() override {
    const OnCudaDevice current(device_);
    const RelaxedCaptureMode relaxed;
    check_cuda(cudaEventSynchronize(event_), "cudaEventSynchronize");
  }

 private:
  int device_;
  cudaEvent_t event_ = nullptr;
};

/// Returns the ring that all launchers of a GPU use. It is freed with the last of them.
std::shared_ptr<UploadRing> upload_ring_of(int device) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<UploadRing>> rings;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<UploadRing> ring = rings[device].lock();
  if (ring == nullptr) rings[device] = ring = std::make_shared<UploadRing>();
  return ring;
}

int attribute_of(int device, cudaDeviceAttr attribute) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, attribute, device), "cudaDeviceGetAttribute");
  return value;
}

/// Returns what CUDA knows of an address. An address that it does not know is unregistered.
cudaPointerAttributes attributes_at(const void* address) {
  cudaPointerAttributes attributes{};
  if (cudaPointerGetAttributes(&attributes, address) == cudaSuccess) return attributes;
  cudaGetLastError();
  return {};
}

/// Owns memory from CUDA. Kernels and copies may still use it when its owners are gone, and its
/// stream may be gone too, so the whole GPU is waited for before it is freed.
std::shared_ptr<std::byte> owning(void* memory, int device, cudaError_t (*free)(void*)) {
  return {static_cast<std::byte*>(memory), [device, free](void* freed) {
            const OnCudaDevice current(device);
            const cudaError_t waited = cudaDeviceSynchronize();
            // A deleter cannot report an error, and must not leave one for the caller's next check.
            if (free(freed) != cudaSuccess || waited != cudaSuccess) cudaGetLastError();
          }};
}

}  // namespace

bool is_cuda_device_memory(const void* address) {
  return attributes_at(address).type == cudaMemoryTypeDevice;
}

CudaLauncher::CudaLauncher(int device, CUstream_st* stream)
    : DeviceLauncher(upload_ring_of(device)), device_(device), stream_(stream) {
  DeviceMemory::is_cudas = &is_cuda_device_memory;
}

int CudaLauncher::concurrency() const {
  return attribute_of(device_, cudaDevAttrMultiProcessorCount) *
         attribute_of(device_, cudaDevAttrMaxThreadsPerMultiProcessor);
}

void CudaLauncher::fence() {
  const OnCudaDevice current(device_);
  check_cuda(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
}

std::shared_ptr<std::byte> CudaLauncher::allocate(const std::string& label, std::size_t bytes) {
  const OnCudaDevice current(device_);
  void* memory = nullptr;
  if (const cudaError_t code = cudaMalloc(&memory, bytes); code != cudaSuccess) {
    throw std::runtime_error(concat("CUDA failed to allocate ", bytes, " bytes for '", label,
                                    "' on GPU ", device_, ": ", take_cuda_error(code)));
  }
  return owning(memory, device_, &cudaFree);
}

bool CudaLauncher::can_reach(const void* address) const {
  const OnCudaDevice current(device_);
  return attributes_at(address).devicePointer != nullptr;
}

std::int64_t CudaLauncher::cache_bytes() const {
  return attribute_of(device_, cudaDevAttrL2CacheSize);
}

std::shared_ptr<std::byte> CudaLauncher::allocate_pinned(std::size_t bytes) {
  const OnCudaDevice current(device_);
  void* memory = nullptr;
  check_cuda(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable), "cudaHostAlloc");
  return owning(memory, device_, &cudaFreeHost);
}

void CudaLauncher::copy_in_order(void* to, const void* from, std::size_t bytes) {
  const OnCudaDevice current(device_);
  check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "cudaMemcpyAsync");
}

std::unique_ptr<StreamEvent> CudaLauncher::make_event() {
  return std::make_unique<CudaEvent>(device_);
}

bool CudaLauncher::is_capturing() const {
  if (stream_ == nullptr) return false;  // The default stream cannot be captured.
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check_cuda(cudaStreamIsCapturing(stream_, &status), "cudaStreamIsCapturing");
  return status != cudaStreamCaptureStatusNone;
}

std::shared_ptr<std::byte> CudaLauncher::allocate_during_capture(const std::string& label,
                                                                 std::size_t bytes,
                                                                 const void* contents) {
  const OnCudaDevice current(device_);
  const RelaxedCaptureMode relaxed;
  // The call is not virtual, since Kokkos's allocator would use the stream that is being captured.
  std::shared_ptr<std::byte> memory = CudaLauncher::allocate(label, bytes);
  // The memory is filled on a stream of its own, which no other waits for implicitly.
  cudaStream_t side = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking), "cudaStreamCreate");
  const std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)> owner(side, &cudaStreamDestroy);
  if (contents == nullptr) {
    check_cuda(cudaMemsetAsync(memory.get(), 0, bytes, side), "cudaMemsetAsync");
  } else {
    check_cuda(cudaMemcpyAsync(memory.get(), contents, bytes, cudaMemcpyHostToDevice, side),
               "cudaMemcpyAsync");
  }
  check_cuda(cudaStreamSynchronize(side), "cudaStreamSynchronize");
  return memory;
}

int CudaLauncher::exchange_cuda_device(int device) const {
  int before = device;
  cudaGetDevice(&before);
  cudaSetDevice(device);
  return before;
}

}  // namespace fusedstep::detail
