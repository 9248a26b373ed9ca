#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// Consecutive residuals of one tensor, in host memory.
struct ResidualPart {
  /// The sender of the second residuals, which belong to blocks rather than to workers.
  static constexpr int owner = -1;

  int sender;  ///< A worker, a group of them, or `owner`.
  std::int64_t tensor, offset;
  std::vector<std::byte> bytes;

  bool operator==(const ResidualPart& other) const = default;
};

/// The same where a collective keeps them, in the executor's memory.
struct LiveResiduals {
  int sender;
  std::int64_t tensor, offset;
  Tensor values;
};

/// What one rank of a collective carries from call to call. No part is tied to a rank, so those of
/// all ranks together can be loaded on any other number of them.
struct Residuals {
  /// A line for each setting that the residuals depend on.
  std::string settings;
  /// The calls that were not skipped, which vary stochastic rounding.
  std::uint64_t calls = 0;
  std::vector<ResidualPart> parts = {};

  bool operator==(const Residuals& other) const = default;
};

/// Writes the format fusedstep-residuals/1 to a binary stream, and flushes it.
/// Throws `std::runtime_error` if the stream fails.
void write_residuals(std::ostream& stream, const Residuals& residuals);

/// Reads one such object, and no further. Throws `std::invalid_argument` if it is of another
/// format, cut short or damaged.
Residuals read_residuals(std::istream& stream);

}  // namespace fusedstep
