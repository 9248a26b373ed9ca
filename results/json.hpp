#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <boost/json/value.hpp>

namespace fusedstep::results {

namespace json = boost::json;

enum class Syntax : std::uint8_t {
  strict,
  relaxed  ///< Also allows a byte-order mark, comments and trailing commas.
};

/// Parses JSON, with correctly rounded numbers. Throws `std::invalid_argument` for bad syntax or a
/// repeated key. The message names `origin` and the line, counted from `first_line`.
json::value parse_json(std::string_view text, std::string_view origin, Syntax syntax,
                       std::int64_t first_line = 1);

inline constexpr std::int64_t max_json_bytes = 256 << 20;

/// Reads a file of at most `max_json_bytes` with `Syntax::relaxed`.
json::value read_json(const std::string& path);

/// Returns the text with U+FFFD in place of each byte sequence that is not UTF-8.
std::string valid_utf8(std::string_view text);

/// Returns strict, indented JSON. A number that is not finite becomes null, and strings become
/// valid UTF-8.
std::string format_json(const json::value& value);

/// Returns a string without its quotes, and any other value as JSON.
std::string plain_text(const json::value& value);

}  // namespace fusedstep::results
