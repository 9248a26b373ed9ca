#pragma once

#include <fusedstep/reference/core/array.hpp>
#include <fusedstep/reference/core/random.hpp>
#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

/// Whether an array of state is of the order of a gradient, or of its square.
enum class Moment : std::uint8_t { mean, square };

Array to_int8(const Values& values, Moment moment, const Dithers& dithers);
Values from_int8(const Array& array, Moment moment);

}  // namespace fusedstep::reference
