#pragma once

#include <string>
#include <string_view>

// Keeps a user's text as text. Control characters and bytes that are not UTF-8 become U+FFFD.
namespace fusedstep::results {

/// For the content of an element or a quoted attribute, in XML or HTML.
std::string as_xml(std::string_view text);

/// For a line or a table's cell.
std::string as_markdown(std::string_view text);

/// A whole cell, with an apostrophe before anything that a spreadsheet would take for a formula.
std::string as_csv(std::string_view text);

}  // namespace fusedstep::results
