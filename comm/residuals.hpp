#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// A copy in host memory of consecutive residuals of one tensor. A residual is the quantization
/// error that error feedback adds to the next gradient (Seide et al. 2014, "1-bit SGD").
struct ResidualPart {
  /// The `sender` of the second residuals, which arise when a sum is quantized again. They belong
  /// to the rank that owns the block, and not to a worker.
  static constexpr int owner = -1;

  int sender;           ///< The index of a worker or of a group of workers, or `owner`.
  std::int64_t tensor;  ///< The `ParameterInfo::index` of the tensor.
  std::int64_t offset;  ///< The position of the first value in the whole tensor.
  std::vector<std::byte> bytes;

  /// Returns whether all members are equal.
  bool operator==(const ResidualPart& other) const = default;
};

/// A view of consecutive residuals in the executor's memory. Unlike in a `ResidualPart`, `tensor`
/// is a position in the collective's list, and `offset` counts from the start of that slice.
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
  /// The number of calls that were not skipped. It keys the stochastic rounding.
  std::uint64_t calls = 0;
  std::vector<ResidualPart> parts = {};

  /// Returns whether all members are equal.
  bool operator==(const Residuals& other) const = default;
};

/// Writes residuals in the format fusedstep-residuals/1.
/// @param stream A binary stream, which is flushed.
/// @param residuals What `Collective::save_residuals` returned.
/// @throws std::runtime_error If the stream fails.
void write_residuals(std::ostream& stream, const Residuals& residuals);

/// Reads what one call of `write_residuals` wrote, and no byte beyond it.
/// @param stream A binary stream.
/// @return The residuals, for `Collective::load_residuals`.
/// @throws std::invalid_argument If the stream is of another format, cut short or damaged.
Residuals read_residuals(std::istream& stream);

}  // namespace fusedstep
