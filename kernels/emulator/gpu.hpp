#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include <fusedstep/kernels/emulator/lanes.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

// The GPU behind `Executor::emulated_gpu`. It is as awkward as a real one may be: its one stream
// does nothing until someone waits, and the host faults if it touches the memory. A process has
// one, for one thread at a time.
namespace fusedstep::detail::emulator {

/// Work on the stream. It is called until it returns true.
using Task = std::function<bool()>;

void enqueue(Task task);
/// Copies the bytes of `body`, as a GPU does a kernel's arguments.
void enqueue_kernel(const Work& work, LaneBody lane_body, const void* body, std::size_t bytes);
/// Either address may be the host's.
void enqueue_copy(void* to, const void* from, std::size_t bytes);
/// The same at once, for a task.
void copy(void* to, const void* from, std::size_t bytes);

/// Runs tasks until one is not ready, and returns whether none is left.
bool advance();
/// Runs all tasks.
void wait();
/// The same, but it never throws.
void wait_before_freeing();
/// How often the host has waited so far.
std::int64_t wait_count();

/// Filled with NaNs. Freeing it waits, as in CUDA.
std::shared_ptr<std::byte> allocate(const std::string& label, std::size_t bytes);
bool owns(const void* address);

}  // namespace fusedstep::detail::emulator
