#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <fusedstep/kernels/core/launcher.hpp>

namespace fusedstep::detail {

/// The launcher for a CUDA stream that the caller owns. Every call makes the stream's GPU current,
/// and then restores the caller's.
class CudaLauncher : public DeviceLauncher {
 public:
  CudaLauncher(int device, CUstream_st* stream);

  std::string_view name() const override { return "PlainCuda"; }
  Backend backend() const override { return Backend::plain_cuda; }
  int concurrency() const override;
  void fence() override;
  std::shared_ptr<std::byte> allocate(const std::string& label, std::size_t bytes) override;

  bool can_reach(const void* address) const override;
  std::int64_t cache_bytes() const override;
  std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) override;
  void copy_in_order(void* to, const void* from, std::size_t bytes) override;
  std::unique_ptr<StreamEvent> make_event() override;
  bool is_capturing() const override;
  std::shared_ptr<std::byte> allocate_during_capture(const std::string& label, std::size_t bytes,
                                                     const void* contents) override;

  int cuda_device() const override { return device_; }
  CUstream_st* cuda_stream() const override { return stream_; }
  int exchange_cuda_device(int device) const override;

 private:
  int device_;
  CUstream_st* stream_;
};

/// Returns whether an address is in a GPU's own memory, which the host cannot touch.
bool is_cuda_device_memory(const void* address);

}  // namespace fusedstep::detail
