#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/scratch.hpp>
#include <fusedstep/kernels/core/trials.hpp>
#include <fusedstep/kernels/core/tuned_kernel.hpp>

namespace fusedstep::detail {

/// Work that touches fewer bytes than this stays in the caches of any server's processor.
inline constexpr std::int64_t cached_bytes = 12 << 20;
/// Work that touches this many bytes evicts its first results before it ends.
inline constexpr std::int64_t uncached_bytes = 4 * cached_bytes;

/// Describes one kernel of a plan to the `Autotuner`.
struct KernelSpec {
  using Run = std::function<void()>;

  /// The kernel's name in `Choices`, such as "decode".
  std::string name;
  /// All that selects its code, such as the codec and the type. Kernels of one variant share their
  /// trials.
  std::string variant;
  /// The size of the plan, and the memory that is touched from one use of a value to the next.
  std::int64_t tensors, values, bytes;
  /// Whether a launch has enough items for a second thread.
  bool is_divisible = true;
  /// Whether it takes a prefetch distance, and whether it writes an array that it has not read.
  bool prefetches = false, overwrites = false;
  /// Plans the same kernel for a candidate executor on scratch memory, and returns what runs it.
  std::function<Run(const Executor& candidate, Scratch& scratch)> plan_trial;
};

/// Makes the choices that a `Tuning` leaves automatic, by timing the candidates, and remembers each
/// result. It times only the vector kernels of a CPU. Any thread may call it.
class Autotuner {
 public:
  /// Returns the seconds that `run` takes, which was planned for the executor `candidate`.
  using Timer = std::function<double(const Executor& candidate, const KernelSpec::Run& run)>;

  explicit Autotuner(Timer timer);
  /// Returns the autotuner of all plans in this process, which uses the steady clock.
  static Autotuner& of_process();

  TunedKernel tune(const Executor& executor, const KernelSpec& kernel);

 private:
  /// Describes the scratch memory of some trials.
  struct TrialSize {
    std::int64_t tensors, values;
    bool is_cold;
  };

  KernelPath measure(const Executor& executor, const KernelSpec& kernel, KernelPath path);
  bool streaming_is_faster(const Executor& executor, std::int64_t bytes);
  bool streaming_wins(const Executor& executor, std::int64_t ring_bytes, bool evicts);
  /// Returns the fastest of some settings for a kernel. The first is the default.
  Tuning fastest(const Executor& executor, const KernelSpec& kernel, const TrialSize& size,
                 const Turns& turns, const std::vector<Tuning>& candidates);
  /// Returns the winner of the trials called `key`, which run only the first time.
  std::size_t remembered(const std::string& key, const std::function<std::size_t()>& run_trials);

  Timer timer_;
  /// It is held during trials too, so that those of two threads do not disturb each other.
  std::mutex mutex_;
  std::map<std::string, std::size_t> winners_;
};

}  // namespace fusedstep::detail
