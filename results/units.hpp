#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Quantities as people type and read them. `origin` names a text in an error.
namespace fusedstep::results {

/// Seconds, from such as "0.25", "250ms" or "10 min".
double parse_duration(std::string_view text, std::string_view origin);

/// Bytes or values, from such as "4096", "64M" or "1.5 GiB". K, M, G and T are powers of 1024, with
/// or without a B or iB after them.
std::int64_t parse_size(std::string_view text, std::string_view origin);
/// The same, or nothing if the text is no size.
std::optional<std::int64_t> read_size(std::string_view text);

/// A link's bytes a second, from such as "10gbit", "25 Gbps", "100G" or "1.2 GB/s". Prefixes are
/// decimal, unless they have an i. The unit is bits unless it has a capital B or says "byte".
double parse_rate(std::string_view text, std::string_view origin);
/// The same where bits cannot be assumed. It refuses such as "150G" and "150 gb/s".
double parse_explicit_rate(std::string_view text, std::string_view origin);

/// A share, from such as "5%", "0.05" or "5". A bare number is in percent from 1 up.
double parse_share(std::string_view text, std::string_view origin);

/// Such as "1.50 GiB".
std::string format_bytes(double bytes);
/// Such as "12.50 ms".
std::string format_seconds(double seconds);
/// Bytes a second, as such as "2.5 Gbit/s".
std::string format_rate(double rate);

}  // namespace fusedstep::results
