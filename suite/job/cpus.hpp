#pragma once

#include <set>
#include <string>

// Sets of CPUs, which have the numbers that Linux gives them. topology.hpp says where they lie.
namespace fusedstep::suite {

/// Writes a set in the list syntax of Linux and hwloc, such as "0-3,8".
std::string format_cpus(const std::set<int>& cpus);
/// Reads a list that `format_cpus` wrote.
std::set<int> parse_cpus(const std::string& list);

/// Returns the CPUs that the calling thread may run on.
std::set<int> cpus_of_this_thread();
/// Restricts the calling thread to these CPUs. Unlike hwloc's binding it allocates nothing, so a
/// child process may call it between `fork` and `exec`.
void bind_this_thread(const std::set<int>& cpus);

}  // namespace fusedstep::suite
