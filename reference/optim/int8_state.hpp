#pragma once

#include <fusedstep/reference/core/array.hpp>
#include <fusedstep/reference/core/random.hpp>
#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

/// Says whether an array of state holds averages of gradients, or of their squares.
enum class StateKind : std::uint8_t { mean, square };

/// Quantizes state to blocks of 8-bit codes, with stochastic rounding.
Array to_int8(const Values& values, StateKind kind, const Dithers& dithers);
Values from_int8(const Array& array, StateKind kind);

}  // namespace fusedstep::reference
