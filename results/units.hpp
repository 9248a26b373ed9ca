#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Parses and formats quantities with units. The parsers throw `std::invalid_argument` with a
// message that starts with `origin`, such as the name of a flag.
namespace fusedstep::results {

/// Parses a time such as "0.25", "250ms" or "10 min" into seconds.
double parse_duration(std::string_view text, std::string_view origin);

/// Parses a size such as "4096", "64M" or "1.5 GiB". K, M, G and T are powers of 1024, with or
/// without a B or iB after them.
std::int64_t parse_size(std::string_view text, std::string_view origin);
/// Parses a size as `parse_size` does, but returns nothing instead of throwing.
std::optional<std::int64_t> try_parse_size(std::string_view text);

/// Parses a link rate such as "10gbit", "25 Gbps", "100G" or "1.2 GB/s" into bytes a second.
/// Prefixes are decimal, unless they have an i. The unit is bits unless it has a capital B or says
/// "byte".
double parse_rate(std::string_view text, std::string_view origin);
/// Parses a rate as `parse_rate` does, but refuses one that may be bits or bytes, such as "150G" or
/// "150 gb/s".
double parse_explicit_rate(std::string_view text, std::string_view origin);

/// Parses a fraction. "5%", "0.05" and "5" all give 0.05, since a bare number from 1 up is in
/// percent.
double parse_share(std::string_view text, std::string_view origin);

/// Formats a size, such as "1.50 GiB".
std::string format_bytes(double bytes);
/// Formats a time, such as "12.50 ms".
std::string format_seconds(double seconds);
/// Formats bytes a second as a link rate, such as "2.5 Gbit/s".
std::string format_rate(double rate);

}  // namespace fusedstep::results
