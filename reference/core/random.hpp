#pragma once

#include <cstdint>
#include <vector>

namespace fusedstep::reference {

/// The 16 random bits of each of some values, for stochastic rounding.
using Dithers = std::vector<std::uint16_t>;

/// Returns the random bits of `count` values of a tensor in one step, from value `offset` on. The
/// default `purpose` is that of the optimizers.
Dithers dithers(std::uint64_t seed, std::int64_t tensor, std::int64_t step, std::int64_t offset,
                std::int64_t count, std::uint64_t purpose = 3);

/// Returns the random bits of a codec's block that starts at value `offset`, in one call.
Dithers codec_dithers(std::uint64_t seed, std::uint64_t sender, std::uint64_t tensor,
                      std::uint64_t call, std::int64_t offset, std::int64_t count);

}  // namespace fusedstep::reference
