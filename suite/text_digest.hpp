#pragma once

#include <string>
#include <string_view>

namespace fusedstep::suite {

/// Returns the XXH3 hash of a text, as 16 hexadecimal digits.
std::string digest_of(std::string_view text);

}  // namespace fusedstep::suite
