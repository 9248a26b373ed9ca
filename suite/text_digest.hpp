#pragma once

#include <string>
#include <string_view>

namespace fusedstep::suite {

std::string digest_of(std::string_view text);

}  // namespace fusedstep::suite
