#pragma once

#include <string>
#include <string_view>

// Escapes a user's text for XML, HTML, Markdown and CSV. Control characters and bytes that are not
// UTF-8 become U+FFFD.
namespace fusedstep::results {

/// Escapes the content of an element or of a quoted attribute, in XML or HTML.
std::string as_xml(std::string_view text);

/// Escapes a line or a table cell of Markdown.
std::string as_markdown(std::string_view text);

/// Quotes a CSV cell if need be, and puts an apostrophe before text that a spreadsheet would run as
/// a formula.
std::string as_csv(std::string_view text);

}  // namespace fusedstep::results
