#pragma once

#include <cstdint>
#include <string_view>

#include <fusedstep/results/units.hpp>

// Readers for the numbers that users type. Each throws `std::invalid_argument` for other text, and
// starts its message with `origin`, which is the flag or the place in a file that the text is from.
namespace fusedstep::suite {

/// Reads a whole number from `least` to `most`.
std::uint64_t parse_count(std::string_view text, std::string_view origin, std::uint64_t least,
                          std::uint64_t most);

/// Reads a number such as "0.001" or "1e-3".
double parse_real(std::string_view text, std::string_view origin);

using results::parse_size;

}  // namespace fusedstep::suite
