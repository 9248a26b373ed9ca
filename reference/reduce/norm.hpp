#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/reference/core/array.hpp>

namespace fusedstep::reference {

inline constexpr std::int64_t norm_block = 16384;

/// Returns the norm of each block of `norm_block` values.
template <class Real>
std::vector<double> block_norms(const std::vector<Real>& values);
std::vector<double> block_norms(const Array& array);

/// Returns the norm of several blocks together, given the norm of each.
double joint_norm(const std::vector<double>& norms);

}  // namespace fusedstep::reference
