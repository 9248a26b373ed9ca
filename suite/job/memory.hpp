#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// The number after `key` at the start of a line of a file such as /proc/meminfo.
std::optional<double> read_counter(const std::string& path, std::string_view key);

/// Gives the system back what the allocator still holds of freed memory.
void release_freed_memory();

/// This process's resident bytes, once it has given back what it has freed.
double resident_bytes();

/// The most that this process holds while `work` runs, or 0 if the system does not say.
double peak_bytes_during(const std::function<void()>& work);

/// How much more memory each rank can have, measured once. Its functions are collective.
class MemoryBudget {
 public:
  /// `limit` is for all that a rank holds where it computes.
  explicit MemoryBudget(const Job& job, std::optional<double> limit = {});

  /// Why the ranks cannot each take `bytes` more where they compute. Empty if they can.
  std::string shortage(double bytes) const;

 private:
  const Ranks& ranks_;
  std::vector<std::string> pools_;  ///< By rank: the host or GPU whose memory it draws on.
  double pool_bytes_;
  double process_bytes_;
  const char* process_limit_ = "ulimit";
};

}  // namespace fusedstep::suite
