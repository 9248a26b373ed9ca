#include <algorithm>

#include <fusedstep/kernels/core/tuned_kernel.hpp>

namespace fusedstep::detail {

void TunedKernel::follow(const KernelPath& other) {
  path = other;
  if (path.backend == executor.backend()) return;
  Tuning tuning = executor.tuning();
  tuning.simd = to_string(path.backend);
  executor = executor.with_tuning(tuning);
}

Choices choices_of(std::span<const TunedKernel> kernels) {
  Choices choices;
  for (const TunedKernel& kernel : kernels) {
    if (!kernel.executor.on_host()) continue;
    const KernelPath& path = kernel.path;
    const auto add = [&](const char* what, std::string_view value) {
      choices.emplace(kernel.name + '.' + what, value);
    };
    add("simd", to_string(path.backend));
    if (path.backend == Backend::portable) continue;  // Only vector kernels have the other choices.
    const std::int64_t threads = std::min<std::int64_t>(
        path.on_one_thread ? 1 : kernel.executor.tuning().threads, kernel.executor.concurrency());
    add("threads", threads > 0 ? std::to_string(threads) : "all");
    if (kernel.prefetches) add("prefetch", std::to_string(path.prefetch_bytes));
    if (kernel.overwrites) add("streaming_stores", path.streaming_stores ? "on" : "off");
  }
  return choices;
}

}  // namespace fusedstep::detail
