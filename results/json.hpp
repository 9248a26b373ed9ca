#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <boost/json/value.hpp>

namespace fusedstep::results {

namespace json = boost::json;

enum class Syntax : std::uint8_t {
  strict,
  typed  ///< As people type and save it: also a byte-order mark, comments and trailing commas.
};

/// Rounds numbers correctly and refuses a repeated key. An error names `origin` and the line,
/// counted from `first_line`.
json::value parse_json(std::string_view text, std::string_view origin, Syntax syntax,
                       std::int64_t first_line = 1);

inline constexpr std::int64_t most_json_bytes = 256 << 20;

/// Reads a typed file of at most that size.
json::value read_json(const std::string& path);

/// The text with U+FFFD for each sequence of bytes that is not UTF-8.
std::string valid_utf8(std::string_view text);

/// Strict, indented JSON. A number that is not finite becomes null, and texts become valid UTF-8.
std::string format_json(const json::value& value);

/// For people: a string without its quotes, and anything else as JSON.
std::string plain_text(const json::value& value);

}  // namespace fusedstep::results
