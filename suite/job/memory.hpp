#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// The number after `key` at the start of a line of a file such as /proc/meminfo.
std::optional<double> read_counter(const std::string& path, std::string_view key);

/// How much more memory each rank can have, measured once. Its functions are collective.
class MemoryBudget {
 public:
  explicit MemoryBudget(const Job& job);

  /// Why the ranks cannot each take `bytes` more where they compute. Empty if they can.
  std::string shortage(double bytes) const;

 private:
  const Ranks& ranks_;
  std::vector<std::string> pools_;  ///< By rank: the host or GPU whose memory it draws on.
  double pool_bytes_;
  double process_bytes_;
};

}  // namespace fusedstep::suite
