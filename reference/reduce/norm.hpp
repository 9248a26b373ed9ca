#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/reference/core/array.hpp>

namespace fusedstep::reference {

inline constexpr std::int64_t norm_block = 16384;

/// The norm of each block of a tensor's values.
template <class Real>
std::vector<double> block_norms(const std::vector<Real>& values);
std::vector<double> block_norms(const Array& array);

/// The norm of blocks together.
double joint_norm(const std::vector<double>& norms);

}  // namespace fusedstep::reference
