#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// Returns the number after `key` at the start of a line of a file such as /proc/meminfo.
std::optional<double> read_counter(const std::string& path, std::string_view key);

/// Returns to the system the freed memory that the allocator still holds.
void release_freed_memory();

/// Calls `release_freed_memory`, and returns this process's resident set size.
double resident_bytes();

/// Runs `work`, and returns the peak resident set size during it, or 0 if that is not known.
double peak_bytes_during(const std::function<void()>& work);

/// The memory that each rank can still allocate, as measured by the constructor. It respects
/// control groups, ulimit, SLURM's grant and a GPU's free memory. All its functions are collective.
class MemoryBudget {
 public:
  /// `limit` is `--memory-limit`. It bounds a rank's total use of its device's memory.
  explicit MemoryBudget(const Job& job, std::optional<double> limit = {});

  /// Returns the reason why the ranks cannot each allocate their `bytes` on their devices, or an
  /// empty string if they can.
  std::string shortage(double bytes) const;

 private:
  const Ranks& ranks_;
  std::vector<std::string> pools_;  ///< The host or GPU whose memory each rank uses.
  double pool_bytes_;
  double process_bytes_;
  const char* process_limit_ = "ulimit";
};

}  // namespace fusedstep::suite
