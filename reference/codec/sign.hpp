#pragma once

#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

/// What one tensor decodes to after the `sign` codec.
Values through_sign(const Values& values);

}  // namespace fusedstep::reference
