#include <fmt/core.h>

#include <fusedstep/results/json.hpp>
#include <fusedstep/results/markup.hpp>

namespace fusedstep::results {
namespace {

/// Replaces tabs and line ends by spaces, and other control characters by U+FFFD.
std::string without_controls(std::string_view text) {
  constexpr std::string_view replacement = "\xef\xbf\xbd";
  std::string out;
  for (const char c : valid_utf8(text)) {
    if (c == '\t' || c == '\n' || c == '\r') {
      out += ' ';
    } else if (static_cast<unsigned char>(c) < 0x20 || c == 0x7f) {
      out += replacement;
    } else {
      out += c;
    }
    // XML has no U+FFFE and U+FFFF.
    if (out.ends_with("\xef\xbf\xbe") || out.ends_with("\xef\xbf\xbf"))
      out.back() = replacement.back();
  }
  return out;
}

}  // namespace

std::string as_xml(std::string_view text) {
  static constexpr std::string_view special = "&<>\"'";
  static constexpr std::string_view names[]{"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
  std::string out;
  for (const char c : without_controls(text)) {
    const std::size_t at = special.find(c);
    out += at == std::string_view::npos ? std::string_view(&c, 1) : names[at];
  }
  return out;
}

std::string as_markdown(std::string_view text) {
  // Some renderers know only the oldest backslash escapes, but all know character references.
  constexpr std::string_view by_reference = "&<>|~$@";
  constexpr std::string_view by_backslash = "\\`*_[]#!";
  std::string out;
  for (const char c : without_controls(text)) {
    const bool starts_link = (c == '/' && out.ends_with(':')) || (c == '.' && out.ends_with("www"));
    if (by_reference.find(c) != std::string_view::npos || starts_link) {
      out += fmt::format("&#{};", static_cast<int>(c));
      continue;
    }
    if (by_backslash.find(c) != std::string_view::npos) out += '\\';
    out += c;
  }
  return out;
}

std::string as_csv(std::string_view text) {
  std::string cell = without_controls(text);
  const std::size_t first = cell.find_first_not_of(' ');
  if (first != std::string::npos && cell.find_first_of("=+-@") == first) cell.insert(0, 1, '\'');
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string out(1, '"');
  for (const char c : cell) out.append(c == '"' ? 2 : 1, c);
  return out + '"';
}

}  // namespace fusedstep::results
