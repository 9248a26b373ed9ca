#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace fusedstep::suite {

inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// A name as the program spells it: trimmed, in lower case, and with underscores for dashes.
inline std::string folded(std::string_view name) {
  std::string result(trimmed(name));
  for (char& c : result) {
    c = c == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return result;
}

}  // namespace fusedstep::suite
