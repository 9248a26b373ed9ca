#include <atomic>
#include <cstring>
#include <deque>
#include <map>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/emulator/gpu.hpp>

namespace fusedstep::detail::emulator {
namespace {

/// A full queue makes the host wait, as a real GPU's does.
constexpr std::size_t max_tasks = 1024;

/// Maps the start of each allocation to its size in bytes.
using Pages = std::map<std::byte*, std::size_t, std::less<>>;

/// This is kept apart from `Gpu`, whose queue allocates when it is made. Executors for the host
/// look here too, and their steps must not allocate.
Pages& pages() {
  static Pages all;
  return all;
}

struct Gpu {
  std::deque<Task> tasks;
  std::int64_t waits = 0, allocations = 0;
  std::optional<Graph> captured;
  std::string capture_fault;  ///< The error that `end_capture` throws.
  bool running = false;
  bool all_open = false;  ///< Whether all device memory is accessible, as it is for a kernel.
  std::string fault;      ///< The error that the next `wait` throws.
};

Gpu& gpu() {
  static Gpu only;
  return only;
}

const Pages::value_type* allocation_at(const void* address) {
  const auto* const byte = static_cast<const std::byte*>(address);
  auto found = pages().upper_bound(byte);
  if (found == pages().begin()) return nullptr;
  --found;
  return std::less<>()(byte, found->first + found->second) ? &*found : nullptr;
}

void set_open(const Pages::value_type* allocation, bool open) {
  if (allocation != nullptr)
    mprotect(allocation->first, allocation->second, open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void set_all_open(bool open) {
  if (std::exchange(gpu().all_open, open) == open) return;
  for (const auto& allocation : pages()) set_open(&allocation, open);
}

/// Marks the stream as running for its lifetime, and then protects all device memory again.
class Running {
 public:
  Running() { gpu().running = true; }
  ~Running() {
    gpu().running = false;
    set_all_open(false);
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
};

void spoil_capture(const char* call) {
  gpu().capture_fault = concat(call, " is not permitted while the stream is being captured");
}

/// Runs tasks until one returns false, or `done` returns true.
template <class Done>
void run_tasks(const Done& done) {
  std::deque<Task>& tasks = gpu().tasks;
  if (tasks.empty() || gpu().running) return;
  const Running running;
  while (!tasks.empty() && !done() && tasks.front()()) {
    tasks.pop_front();
  }
}

void drain() {
  while (!advance()) std::this_thread::yield();
}

struct KernelRun {
  LaneBody lane_body;
  const void* body;
  int threads;
  std::atomic<bool>* diverged;
};

void run_items(const void* erased, std::int64_t begin, std::int64_t end) {
  const auto& kernel = *static_cast<const KernelRun*>(erased);
  // The items run backwards, since a GPU promises no order.
  for (std::int64_t item = end - 1; item >= begin; --item) {
    if (!run_lanes(kernel.lane_body, kernel.body, item, kernel.threads)) *kernel.diverged = true;
  }
}

}  // namespace

void enqueue(Task task) {
  if (std::optional<Graph>& captured = gpu().captured) {
    captured->push_back(std::move(task));
    return;
  }
  if (gpu().tasks.size() >= max_tasks) drain();
  gpu().tasks.push_back(std::move(task));
}

void enqueue_kernel(const Work& work, LaneBody lane_body, const void* body, std::size_t bytes,
                    int threads) {
  const auto* const first = static_cast<const std::byte*>(body);
  enqueue([label = work.label, items = work.items, lane_body, threads,
           copied = std::vector(first, first + bytes)] {
    set_all_open(true);
    std::atomic<bool> diverged = false;
    const KernelRun kernel{
        .lane_body = lane_body, .body = copied.data(), .threads = threads, .diverged = &diverged};
    run_partitioned({.executor = any_host_executor(),
                     .label = label,
                     .items = items,
                     .min_items_per_thread = 16},
                    &run_items, &kernel);
    if (diverged)
      gpu().fault = concat("in ", label,
                           threads == lanes ? ", the lanes of a warp" : ", the threads of a block",
                           " did not all meet");
    return true;
  });
}

void copy(void* to, const void* from, std::size_t bytes) {
  const auto set_both_open = [&](bool open) {
    if (gpu().all_open) return;
    set_open(allocation_at(to), open);
    set_open(allocation_at(from), open);
  };
  set_both_open(true);
  std::memcpy(to, from, bytes);
  set_both_open(false);
}

bool advance() {
  run_tasks([] { return false; });
  return gpu().tasks.empty();
}

void wait_before_freeing() {
  if (is_capturing()) spoil_capture("freeing memory");
  ++gpu().waits;
  drain();
}

void wait() {
  forbid_during_capture("waiting");
  wait_before_freeing();
  if (!gpu().fault.empty()) throw std::runtime_error(std::exchange(gpu().fault, ""));
}

void wait_until(const std::function<bool()>& done) {
  forbid_during_capture("waiting for an event");
  if (done()) return;
  ++gpu().waits;
  for (run_tasks(done); !done(); run_tasks(done)) std::this_thread::yield();
}

std::int64_t wait_count() { return gpu().waits; }

std::int64_t allocation_count() { return gpu().allocations; }

void begin_capture() {
  forbid_during_capture("beginning a capture");
  gpu().captured.emplace();
}

Graph end_capture() {
  std::optional<Graph> captured = std::exchange(gpu().captured, std::nullopt);
  if (!captured) throw std::runtime_error("the stream is not being captured");
  if (!gpu().capture_fault.empty())
    throw std::runtime_error(std::exchange(gpu().capture_fault, ""));
  return *std::move(captured);
}

bool is_capturing() { return gpu().captured.has_value(); }

void replay(const Graph& graph) {
  for (const Task& task : graph) enqueue(task);
}

void forbid_during_capture(const char* call) {
  if (!is_capturing()) return;
  spoil_capture(call);
  throw std::runtime_error(gpu().capture_fault);
}

std::shared_ptr<std::byte> allocate(const std::string& label, std::size_t bytes) {
  forbid_during_capture("allocating memory");
  return allocate_relaxed(label, bytes);
}

std::shared_ptr<std::byte> allocate_relaxed(const std::string& label, std::size_t bytes) {
  ++gpu().allocations;
  // Protection applies to whole pages, so the allocation is given pages of its own.
  const std::size_t page = sysconf(_SC_PAGESIZE);
  const std::size_t whole = (bytes / page + 1) * page;
  const std::shared_ptr<std::byte> storage =
      detail::allocate(any_host_executor(), label, whole + page);
  std::byte* const first = storage.get() + -reinterpret_cast<std::uintptr_t>(storage.get()) % page;
  std::memset(first, 0xff, whole);
  if (mprotect(first, whole, PROT_NONE) != 0)
    throw std::runtime_error("the emulated GPU has too many allocations for vm.max_map_count");
  pages()[first] = whole;
  return {first, [storage, whole](std::byte* freed) {
            wait_before_freeing();
            pages().erase(freed);
            mprotect(freed, whole, PROT_READ | PROT_WRITE);
          }};
}

bool owns(const void* address) { return allocation_at(address) != nullptr; }

}  // namespace fusedstep::detail::emulator
