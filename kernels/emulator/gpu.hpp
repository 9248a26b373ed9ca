#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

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
/// Copies at once, in no order with the stream. Either address may be in host or device memory.
void copy(void* to, const void* from, std::size_t bytes);

/// Runs tasks until one returns false. Returns whether the stream is empty.
bool advance();
/// Runs all tasks. Throws `std::runtime_error` if the lanes of a warp diverged in a kernel.
void wait();
/// Runs all tasks, and leaves any error for the next `wait`.
void wait_before_freeing();
/// Runs tasks until `done` returns true, as a wait for an event does.
void wait_until(const std::function<bool()>& done);
/// Returns how often the host has waited for the stream.
std::int64_t wait_count();
/// Returns how often device memory has been allocated, which may wait on a real GPU.
std::int64_t allocation_count();

/// The tasks that were enqueued during a capture.
using Graph = std::vector<Task>;

/// Has `enqueue` record its tasks in place of running them, as `cudaStreamBeginCapture` does in its
/// global mode. To wait, to allocate or to free is then an error, which spoils the capture.
void begin_capture();
/// Returns the recorded tasks. Throws `std::runtime_error` if the capture has been spoilt.
Graph end_capture();
bool is_capturing();
/// Enqueues a copy of each task, so that one with state of its own starts afresh.
void replay(const Graph& graph);
/// Spoils a capture and throws `std::runtime_error`, if there is one. `call` names the culprit.
void forbid_during_capture(const char* call);

/// Returns device memory that is filled with NaNs. Freeing it waits for the stream, as in CUDA.
std::shared_ptr<std::byte> allocate(const std::string& label, std::size_t bytes);
/// Does the same in CUDA's relaxed mode, in which a capture allows it.
std::shared_ptr<std::byte> allocate_relaxed(const std::string& label, std::size_t bytes);
/// Returns whether `address` is in device memory.
bool owns(const void* address);

}  // namespace fusedstep::detail::emulator
