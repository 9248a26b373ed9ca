#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include <fusedstep/kernels/emulator/lanes.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

// The stream and the memory behind `Executor::emulated_gpu`. They are as unforgiving as a real
// GPU's may be: the stream does nothing until the host waits for it, and the host gets a
// segmentation fault if it touches the memory. A process has one emulated GPU, which one thread may
// use at a time.
namespace fusedstep::detail::emulator {

/// One operation on the stream. The stream calls it repeatedly until it returns true.
using Task = std::function<bool()>;

void enqueue(Task task);
/// Enqueues a launch. It copies the `bytes` of `body`, as CUDA copies a kernel's arguments.
void enqueue_kernel(const Work& work, LaneBody lane_body, const void* body, std::size_t bytes,
                    int threads = lanes);
/// Copies at once, so only a task may call it. Either address may be in host or device memory.
void copy(void* to, const void* from, std::size_t bytes);

/// Runs tasks until one returns false. Returns whether the stream is empty.
bool advance();
/// Runs all tasks. Throws `std::runtime_error` if the lanes of a warp diverged in a kernel.
void wait();
/// Runs all tasks, and leaves any error for the next `wait`.
void wait_before_freeing();
/// Returns how often the host has waited for the stream.
std::int64_t wait_count();

/// Returns device memory that is filled with NaNs. Freeing it waits for the stream, as in CUDA.
std::shared_ptr<std::byte> allocate(const std::string& label, std::size_t bytes);
/// Returns whether `address` is in device memory.
bool owns(const void* address);

}  // namespace fusedstep::detail::emulator
