#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// SLURM's way to write many hosts, such as "gpu[01-04,07],login".
namespace fusedstep::results {

inline constexpr std::size_t most_hosts = 65'536;

/// Each host once, in the list's order. Blanks separate too. Throws `std::invalid_argument` with
/// `origin`, also for a name that a launcher could take for something else.
std::vector<std::string> expand_hosts(std::string_view list, std::string_view origin);

/// Sorted, and empty for none.
std::string format_hosts(const std::vector<std::string>& hosts);

}  // namespace fusedstep::results
