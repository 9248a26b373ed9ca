#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

// A host's CPUs, as Linux numbers them.
namespace fusedstep::suite {

/// Such as "0-3,8".
std::string format_cpus(const std::set<int>& cpus);

std::set<int> cpus_of_this_thread();
/// Allocates nothing, and so may follow a fork.
void bind_this_thread(const std::set<int>& cpus);

/// Which CPUs belong together. Where the system does not say, each is a core of socket 0.
class CpuTopology {
 public:
  explicit CpuTopology(std::filesystem::path folder = "/sys/devices/system/cpu")
      : folder_(std::move(folder)) {}

  std::map<int, std::set<int>> sockets_of(const std::set<int>& cpus) const;
  int count_cores(const std::set<int>& cpus) const;
  /// Of the whole host, and no limit if the system does not say.
  int count_cores() const;
  /// Whether so many threads on these CPUs must double up on cores, though the host has enough.
  bool crowds_cores(const std::set<int>& cpus, int threads) const;

 private:
  int first_number(int cpu, const char* file, int otherwise) const;

  std::filesystem::path folder_;
};

}  // namespace fusedstep::suite
