#pragma once

#include <map>
#include <set>
#include <string>

namespace fusedstep::suite {

/// The sockets, cores and CPUs of a host, as hwloc finds them. A CPU is a hardware thread, and has
/// the number that Linux gives it. All online CPUs count, even those that this process may not use.
class CpuTopology {
 public:
  /// Discovers this host's topology. Most callers want `host_topology()`, which does so only once.
  /// If `synthetic` is not empty, it describes a made-up host in hwloc's syntax instead, such as
  /// "package:2 core:8 pu:2". Throws `std::runtime_error` if hwloc fails.
  explicit CpuTopology(const std::string& synthetic);

  /// Returns the processor's name, or "unknown".
  const std::string& model() const { return model_; }
  int count_cpus() const { return static_cast<int>(locations_.size()); }
  int count_cores() const { return cores_; }
  /// Returns the number of cores that these CPUs lie on.
  int count_cores(const std::set<int>& cpus) const;
  /// Groups these CPUs by the number of their socket.
  std::map<int, std::set<int>> sockets_of(const std::set<int>& cpus) const;
  /// Returns whether `threads` threads on these CPUs have to share cores through SMT, although the
  /// host has a core for each.
  bool wastes_cores(const std::set<int>& cpus, int threads) const;

 private:
  struct Location {
    int socket;
    int core;  ///< The number of the core's first CPU.
  };

  /// A CPU that hwloc does not list counts as a core of its own on socket 0.
  Location locate(int cpu) const;

  std::map<int, Location> locations_;
  int cores_ = 0;
  std::string model_ = "unknown";
};

/// Returns the topology of this host, which the first call discovers.
const CpuTopology& host_topology();

}  // namespace fusedstep::suite
