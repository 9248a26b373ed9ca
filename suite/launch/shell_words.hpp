#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fusedstep::suite {

/// Splits a text at blanks, with a POSIX shell's rules for quotes and backslashes. Nothing is
/// expanded. Returns nothing if a quote is not closed, or if the text ends in a backslash.
std::optional<std::vector<std::string>> split_shell_words(const std::string& text);

/// Joins words into a line that a shell, or `split_shell_words`, reads as the same words.
std::string quoted_command(const std::vector<std::string>& words);

}  // namespace fusedstep::suite
