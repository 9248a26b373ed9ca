#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Parses and formats SLURM host lists, such as "gpu[01-04,07],login".
namespace fusedstep::results {

inline constexpr std::size_t max_hosts = 65'536;

/// Returns each host of a list once, in the list's order. Commas and blanks separate its items.
/// Throws `std::invalid_argument`, naming `origin`, for bad syntax and for a name that a launcher
/// could mistake for a flag.
std::vector<std::string> expand_hosts(std::string_view list, std::string_view origin);

/// Returns a sorted host list with ranges, or an empty string for no hosts.
std::string format_hosts(const std::vector<std::string>& hosts);

}  // namespace fusedstep::results
